"""A panel that is written in any of a planner's layouts reads back the same."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lagwise as lw

TOTALS = st.sampled_from(["Total", "Grand Total", "Gesamtergebnis", "合计", "Company", "Wszystko", ""])
GERMAN = ("Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez")
LABELS = st.sampled_from(
    [
        lambda month: f"{month:%b-%y}",
        lambda month: f"{month:%Y-%m-%d}",
        lambda month: f"{month:%m/%Y}",
        lambda month: f"{month.year}年{month.month}月",
        lambda month: f"{GERMAN[month.month - 1]} {month.year}",
    ]
)
QUICK = settings(deadline=None, derandomize=True, max_examples=40, phases=[Phase.generate])


@dataclass
class Plan:
    months: pd.DatetimeIndex
    groups: dict[str, dict[str, np.ndarray]]

    @property
    def leaves(self):
        return {(group, item): values for group, items in self.groups.items() for item, values in items.items()}

    @property
    def flat(self):
        return {f"{group} {item}": values for (group, item), values in self.leaves.items()}


@st.composite
def plans(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    months = pd.date_range(f"2022-{rng.integers(1, 13)}", periods=rng.integers(14, 40), freq="MS")
    decimals = rng.choice([0, 2])
    sizes = [rng.integers(2, 4), *rng.integers(1, 4, rng.integers(1, 3))]
    groups = {
        group: {
            item: (rng.gamma(9, rng.uniform(5, 300), len(months)) + 1).round(decimals)
            for item in ("fig", "kiwi", "pear")[:size]
        }
        for group, size in zip(("East", "North", "West"), sizes)
    }
    return Plan(months, groups)


def saved(rows):
    cells = (
        [f"{cell:.2f}".removesuffix(".00") if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    )
    return "\n".join(map(",".join, cells)).encode()


def assert_reads_back(panel, months, expected):
    found = dict(zip(panel.ids.rows(), panel.batch.values.reshape(len(panel), -1)))
    expected = {key if isinstance(key, tuple) else (key,): values for key, values in expected.items()}
    assert found.keys() == expected.keys()
    assert_allclose([found[key] for key in expected], list(expected.values()))
    assert panel.calendar.label(panel.batch.starts[0]) == f"{months[0]:%F}" and panel.calendar.name == "monthly"


@QUICK
@given(plans(), LABELS, TOTALS, st.sampled_from(["above", "below", "headings"]), st.booleans())
def test_a_compact_pivot(load, plan, label, total, subtotals, grand_first):
    rows = []
    for group, items in plan.groups.items():
        parts, whole = [[item, *values] for item, values in items.items()], sum(items.values())
        if subtotals == "above":
            rows += [[group, *whole], *parts]
        else:
            rows += [*([[group]] if subtotals == "headings" else []), *parts, [f"{group} Total", *whole]]
    grand = [total or "All", *sum(plan.leaves.values())]
    rows.insert(0 if grand_first and subtotals != "headings" else len(rows), grand)
    assert_reads_back(load(saved([["Row Labels", *map(label, plan.months)], *rows])), plan.months, plan.leaves)


@QUICK
@given(plans(), LABELS, TOTALS, st.booleans(), st.sampled_from([None, "{} Total", "second column"]), st.integers(0, 3))
def test_a_tabular_pivot(load, plan, label, total, once, subtotals, blank_months):
    rows = []
    for group, items in plan.groups.items():
        rows += [["" if once and place else group, item, *values] for place, (item, values) in enumerate(items.items())]
        if subtotals:
            names = [subtotals.format(group), ""] if "{" in subtotals else ["" if once else group, "Subtotal"]
            rows.append([*names, *sum(items.values())])
    rows.append([total, "", *sum(plan.leaves.values())])
    months = pd.date_range(plan.months[0], periods=len(plan.months) + blank_months, freq="MS")
    rows = [[*row, *[""] * blank_months, sum(row[2:])] for row in rows]
    assert_reads_back(load(saved([["Region", "Item", *map(label, months), "Total"], *rows])), months, plan.leaves)


@QUICK
@given(plans(), LABELS, TOTALS, st.integers(0, 2), st.booleans())
def test_totals_among_columns_and_long_rows(load, plan, label, total, place, once):
    columns = list(plan.flat.items())
    columns.insert(place, (total or "Whole", sum(plan.flat.values())))
    names, values = zip(*columns)
    wide = [["Month", *names], *([label(month), *row] for month, row in zip(plan.months, zip(*values)))]
    assert_reads_back(load(saved([*wide, ["Sum", *map(sum, values)]])), plan.months, plan.flat)
    long = [
        ["" if once and n else row[0], name, cell]
        for row in wide[1:]
        for n, (name, cell) in enumerate(zip(names, row[1:]))
    ]
    assert_reads_back(load(saved([["Month", "Store", "Qty"], *long])), plan.months, plan.flat)
    assert len(load(saved(wide), totals="keep")) == len(names)


@QUICK
@given(
    plans(), st.sampled_from(["%b", "%B", "%m", "%b-%y"]), st.booleans(), st.booleans(), st.booleans(), st.booleans()
)
def test_years_over_months(load, plan, shape, merged, quarters, sums, title):
    columns, matrix = [], np.array(list(plan.flat.values()))
    for place, month in enumerate(plan.months):
        columns.append([month.year, f"Qtr{month.quarter}", month.strftime(shape), *matrix[:, place]])
        if sums and month.month == 12:
            columns.append([f"{month.year} Total", "", "", *matrix[:, plan.months.year == month.year].sum(axis=1)])
    years, parts, *rows = map(list, zip(*columns))
    bands = [years, parts] if quarters else [years]
    if merged:
        bands = [["" if n and cell == band[n - 1] else cell for n, cell in enumerate(band)] for band in bands]
    table = [*(["", *band] for band in bands), *([name, *row] for name, row in zip(["Item", *plan.flat], rows))]
    assert_reads_back(
        load(saved([*([["Sum of Qty", "Column Labels"]] if title else []), *table])), plan.months, plan.flat
    )


@QUICK
@given(
    plans(), LABELS, st.sampled_from([("Qty", "Value"), ("Menge", "Umsatz"), ("Ilość", "Wartość")]), st.integers(0, 4)
)
def test_two_measures(load, plan, label, measures, layout):
    labels, flat = list(map(label, plan.months)), plan.flat
    both = {name: np.column_stack([values, 25 * values]) for name, values in flat.items()}
    if layout == 0:  # under each month
        heads = [["", *(cell for text in labels for cell in (text, ""))], ["Item", *measures * len(labels)]]
        rows = [[name, *values.ravel()] for name, values in both.items()]
    elif layout == 1:  # over the months
        heads = [
            ["", *(cell for text in measures for cell in (text, *[""] * (len(labels) - 1)))],
            ["Item", *labels * 2],
        ]
        rows = [[name, *values.T.ravel()] for name, values in both.items()]
    elif layout == 2:  # in one cell with the month
        heads = [["Item", *(f"{text} {measure}" for text in labels for measure in measures)]]
        rows = [[name, *values.ravel()] for name, values in both.items()]
    elif layout == 3:  # key figures
        heads = [["Item", "Key Figure", *labels]]
        rows = [["" if n else name, measures[n], *values[:, n]] for name, values in both.items() for n in (0, 1)]
    else:  # long, with key figures
        heads = [["Item", "Month", "Measure", "Number"]]
        rows = [
            [name, text, measures[n], values[t, n]]
            for name, values in both.items()
            for t, text in enumerate(labels)
            for n in (0, 1)
        ]
    data = saved([*heads, *rows])
    assert_reads_back(load(data, value=measures[0]), plan.months, flat)
    with pytest.raises(lw.InputError, match=f"{measures[0]} and {measures[1]}.*--value"):
        load(data)


@QUICK
@given(
    plans(),
    LABELS,
    st.sampled_from([("Actual", "Budget"), ("IST", "Plan"), ("A", "F"), ("实际", "预算"), ("", "Fcst")]),
    st.integers(0, 3),
)
def test_only_actual_months_are_history(load, plan, label, words, layout):
    months = list(map(label, pd.date_range(plan.months[0], periods=len(plan.months) + 3, freq="MS")))
    band = [words[0]] * len(plan.months) + [words[1]] * 3
    merged = ["" if n and word == band[n - 1] else word for n, word in enumerate(band)]
    heads = [
        [["", *band], ["Item", *months]],
        [["", *merged], ["Item", *months]],
        [["Item", *months], ["", *band]],
        [["Item", *(f"{month} {word}" for month, word in zip(months, band))]],
    ][layout]
    rows = [[name, *values, 500, 500, 500] for name, values in plan.flat.items()]
    assert_reads_back(load(saved([*heads, *rows])), plan.months, plan.flat)


@QUICK
@given(
    plans(),
    LABELS,
    st.sampled_from(["{}", "FY{}", "Total {}", "Total", "{} YTD"]),
    st.sampled_from(["Q{1} {0}", "{0}-Q{1}", "Q{1}"]),
    st.booleans(),
)
def test_years_and_quarters_among_months(load, plan, label, year, quarter, across):
    rows, matrix = [], np.array(list(plan.flat.values()))
    for place, month in enumerate(plan.months):
        rows.append([label(month), *matrix[:, place]])
        if month.month % 3 == 0:
            rows.append(
                [quarter.format(month.year, month.quarter), *matrix[:, max(place - 2, 0) : place + 1].sum(axis=1)]
            )
        if month.month == 12:
            rows.append([year.format(month.year), *matrix[:, plan.months.year == month.year].sum(axis=1)])
    table = [["Item" if across else "Month", *plan.flat], *rows]
    assert_reads_back(load(saved(zip(*table) if across else table)), plan.months, plan.flat)


def test_measures_under_each_series(load):
    months, values = pd.date_range("2024", periods=9, freq="MS"), np.random.default_rng(0).integers(9, 999, (9, 4))
    rows = [
        ["", "North", "", "South", ""],
        ["Month", "Qty", "Value", "Qty", "Value"],
        *([f"{m:%F}", *row] for m, row in zip(months, values)),
    ]
    assert_reads_back(load(saved(rows), value="Qty"), months, {"North": values[:, 0], "South": values[:, 2]})


@QUICK
@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 3, 100]), st.integers(3, 30))
def test_independent_series_are_never_totals(load, seed, mean, periods):
    values = np.random.default_rng(seed).poisson(mean, (200, periods))
    names = ["Colgate Total", "Total Care", "Total", *(f"item {n}x" for n in range(197))]
    values[2, 0] += 1
    header = ["Item", *pd.date_range("2022", periods=periods, freq="MS").strftime("%b-%y")]
    assert len(load(saved([header, *([name, *row] for name, row in zip(names, values))]))) == 200


def test_a_total_of_rounded_numbers_is_found(load):
    exact = np.random.default_rng(0).normal(500, 60, (5, 24))
    rows = [[name, *row.round().astype(int)] for name, row in zip("abcdez", [*exact, exact.sum(axis=0)])]
    assert len(load(saved([["Item", *pd.date_range("2022", periods=24, freq="MS").strftime("%b-%y")], *rows]))) == 5


def test_an_update_may_be_the_pivot_with_one_more_month():
    values = np.random.default_rng(0).integers(100, 900, (4, 13))
    rows = [values[:2].sum(axis=0), *values[:2], values[2:].sum(axis=0), *values[2:], values.sum(axis=0)]
    names = ["North", "Leeds", "York", "South", "Bath", "Kent", "Grand Total"]
    table = [
        ["Row Labels", *pd.date_range("2024", periods=13, freq="MS").strftime("%b-%y")],
        *([name, *row] for name, row in zip(names, rows)),
    ]
    fits = lw.fit(io.BytesIO(saved(row[:-1] for row in table)), lw.Naive())
    for new in (table, [[row[0], row[-1]] for row in table]):
        assert fits.update(io.BytesIO(saved(new))).forecast(1)["forecast"].to_list() == values[:, -1].tolist()


@QUICK
@given(plans(), LABELS, st.booleans())
def test_a_pivot_with_its_months_down_the_side(load, plan, label, months_outside):
    names, months, matrix = list(plan.flat), list(map(label, plan.months)), np.array(list(plan.flat.values()))
    outer, inner, matrix = (months, names, matrix.T) if months_outside else (names, months, matrix)
    rows = [row for name, values in zip(outer, matrix) for row in ([name, values.sum()], *zip(inner, values))]
    data = saved([["Row Labels", "Sum of Qty"], *rows, ["Grand Total", matrix.sum()]])
    assert_reads_back(load(data), plan.months, plan.flat)


def test_three_levels_with_groups_of_one(load):
    months, (a, b, c, d) = (
        pd.date_range("2024", periods=9, freq="MS"),
        np.random.default_rng(0).integers(9, 999, (4, 9)),
    )
    names = ["EU", "DE", "x", "y", "FR", "x", "US", "NY", "x", "Grand Total"]
    values = [a + b + c, a + b, a, b, c, c, d, d, d, a + b + c + d]
    data = saved([["Row Labels", *months.strftime("%b-%y")], *([name, *row] for name, row in zip(names, values))])
    expected = {("EU", "DE", "x"): a, ("EU", "DE", "y"): b, ("EU", "FR", "x"): c, ("US", "NY", "x"): d}
    assert_reads_back(load(data), months, expected)


def test_a_pivot_with_two_measures_and_their_totals(load):
    months, (a, b) = pd.date_range("2024", periods=9, freq="MS"), np.random.default_rng(0).integers(9, 999, (2, 9))
    rows = [
        ["SKU", "", *months.strftime("%b-%y")],
        *(["A", "Sum of Qty", *a], ["", "Sum of Revenue", *3 * a], ["B", "Sum of Qty", *b], ["", "Sum of Revenue", *b]),
        *(["Total Sum of Qty", "", *a + b], ["Total Sum of Revenue", "", *3 * a + b]),
    ]
    assert_reads_back(load(saved(rows), value="Qty"), months, {"A": a, "B": b})
