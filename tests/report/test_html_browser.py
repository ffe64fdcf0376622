"""The report in headless Chromium, opened from a file."""

import csv
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from report_support import GARDEN, TREE
from support import airline, panel_frame, seasonal_series

import lagwise as lw
from lagwise.report.html import words

NAMES = [
    "</script><script>alert(1)</script>",
    "=1+1",
    "'\"><img src=x>",
    "{{ 1 + 1 }} <!--",
    "华东区 自行车",
    'a,"b"\nc',
    "50% & #1+2=?\u2028x",
    "Total",
    "__proto__",
]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture(scope="module")
def frame():
    series = {f"sku-{i}": seasonal_series(48, seed=i) * 1.1**i / 100 for i in range(140)}
    series |= {name: seasonal_series(48) * 1e4 * (20 - i) for i, name in enumerate(NAMES)}
    series |= {"empty": np.full(48, np.nan), "falling": np.linspace(600, 5, 48)}
    return panel_frame(series).rename({"y": "<i>units"})


@pytest.fixture(scope="module")
def reports(tmp_path_factory, frame):
    sales, seasonal = pl.read_csv(GARDEN, try_parse_dates=True), {"model": lw.SeasonalNaive(), "hierarchy": TREE}
    ramp = pl.DataFrame({"ds": np.arange(20_000), "y": 20_000.0 - np.arange(20_000)})
    subjects = {
        "forecast": (frame, {"horizon": 12, "model": lw.Drift()}),
        "hierarchy": (sales, {"horizon": 12, "per": "1q"} | seasonal),
        "long": (ramp, {"horizon": 70, "model": lw.Drift(), "season": 1}),
        "backtest": (lw.backtest(frame, {"<b>": lw.Drift(), "'": lw.Naive()}, 6), {}),
        "stock": (sales, {"lead_time": 1.5} | seasonal),
        "score": (lw.forecast(sales.filter(pl.col("month").dt.year() < 2026), 6, **seasonal), {"actuals": sales}),
        "diagnosis": (lw.diagnose(airline(), season=12), {}),
    }
    paths = {kind: tmp_path_factory.mktemp(kind) / "report.html" for kind in subjects}
    for kind, (subject, options) in subjects.items():
        lw.write_report(subject, paths[kind], **options)
    return paths


@pytest.fixture
def visit(browser, reports):
    """Opens a report. Any message, error, dialog or request for anything else fails the test."""
    events, pages = [], []

    def open_report(kind="forecast", width=1200, place="", **settings):
        page, address = browser.new_page(viewport={"width": width, "height": 800}, **settings), reports[kind].as_uri()
        for name in ("console", "pageerror", "dialog"):
            page.on(name, lambda event: events.append(event))
        page.on("request", lambda request: request.url.startswith((address, "blob:")) or events.append(request))
        page.set_default_timeout(10_000)
        page.goto(address + place)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not events


def column(page, number):
    return page.locator(f"#table tbody td:nth-child({number})").all_inner_texts()


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def opened(page, link):
    page.click(link)
    return page.text_content("#opened h2")


def printed(page, folder, paper):
    """The text of each sheet."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    page.pdf(path=folder / "report.pdf", format=paper)
    return subprocess.check_output(["pdftotext", "-layout", folder / "report.pdf", "-"], text=True).split("\f")[:-1]


@pytest.mark.parametrize("kind", ["forecast", "hierarchy", "backtest", "stock", "score", "diagnosis"])
def test_every_row_opens_within_a_phones_screen(visit, kind):
    page = visit(kind, 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#overview path.forecast, #overview path.rival-0").first.bounding_box()["width"] > 5
    faults = page.evaluate("""() => {
        const rows = new Rows(JSON.parse(byId("data").textContent));
        return rows.names.filter((name) => {
            byId("opened").replaceChildren(...seriesView(rows, null, name));
            const wrong = /NaN|undefined|null|Infinity|false/.test(byId("opened").innerHTML);
            return wrong || !byId("opened").querySelector("svg") || document.documentElement.scrollWidth > 360;
        });
    }""")
    assert faults == []
    assert not re.search("NaN|undefined|null|Infinity", page.inner_html("#report"))


def test_on_a_phone_the_flags_are_on_the_screen(visit):
    box = visit(width=360, place="#show=Below+zero").locator("#table .tag").first.bounding_box()
    assert box["x"] + box["width"] < 360


def test_on_a_phone_a_period_takes_one_line(visit):
    page = visit("long", 360)
    heights = page.locator("#total-periods tbody tr").evaluate_all("rows => rows.map((row) => row.offsetHeight)")
    assert len(heights) == 70
    assert max(heights) < 45


def test_a_series_is_found_opened_read_and_saved(visit, frame):
    page, table = visit(), lw.forecast(frame, 12, lw.Drift()).filter(unique_id="sku-77")
    page.fill("#search", "sku-77")
    assert opened(page, "#table tbody a") == "sku-77"
    assert page.url.endswith("#series=sku-77")
    page.reload()
    plot = page.locator("#opened .plot").first
    plot.hover(position={"x": plot.bounding_box()["width"] - 1, "y": 50})
    assert page.inner_text("#opened .tip").split()[:4] == ["Dec", "2024", "Forecast", f"{table['forecast'][-1]:,.0f}"]
    plot.press("Home")
    plot.press("ArrowRight")
    history = frame.filter(unique_id="sku-77")["<i>units"]
    assert page.inner_text("#opened .tip").split() == ["Feb", "2020", "Actual", f"{history[1]:,.0f}"]
    rows = saved(page, "#opened button:text('Download CSV')")
    assert [float(row["Actual"]) for row in rows[:48]] == pytest.approx(history.to_list(), 1e-5)
    assert [float(row["95% range, high"]) for row in rows[48:]] == pytest.approx(table["hi_95"].to_list(), 1e-5)
    assert rows[48]["Month"] == "2024-01-01"
    assert visit(place="#series=gone").text_content("#opened h2") == "No such series"


def test_it_sorts_as_numbers_with_blanks_last_and_next_stays_under_the_pointer(visit):
    page = visit()
    for _ in range(2):
        page.click("#table th button:text('Forecast total')")
    page.locator("#next").scroll_into_view_if_needed()
    totals, box = column(page, 3), page.locator("#next").bounding_box()
    for _ in range(10):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        totals += column(page, 3)
    assert page.locator("#next").bounding_box() == box
    assert (len(totals), totals.pop()) == (151, "")
    numbers = [float(text.replace(",", "").replace("−", "-")) for text in totals]
    assert numbers == sorted(numbers)
    page.fill("#page", "3")
    page.press("#page", "Enter")
    assert column(page, 3) == totals[30:45]


def test_it_searches_and_filters(visit):
    page = visit()
    page.fill("#search", "SKU-")
    page.click("#table th button:text('Series')")
    assert column(page, 1) == [f"sku-{i}" for i in range(15)]
    page.fill("#search", "nothing like it")
    assert page.inner_text("#count") == "No series matches."
    page.fill("#search", "")
    page.select_option("#filter", label="Below zero")
    assert column(page, 1) == ["falling"]
    assert "though no value was negative" in column(page, 2)[0]
    page.click(".chips a:has-text('No forecast')")
    page.wait_for_selector("#chosen:has-text('No forecast')")
    assert column(page, 1) == ["empty"]


def test_back_restores_the_search_and_its_rows(visit):
    page = visit()
    page.fill("#search", "sku-1")
    page.click("#next")
    rows = column(page, 1)
    for leave in (lambda: opened(page, "#table tbody a"), lambda: page.goto("about:blank")):
        leave()
        page.go_back()
        page.wait_for_selector("#table")
        assert (page.input_value("#search"), page.input_value("#page"), column(page, 1)) == ("sku-1", "2", rows)


def test_names_stay_text_in_the_page_the_links_and_the_csv(visit):
    page = visit()
    for place, name in enumerate(NAMES):
        assert opened(page, f"#table tbody tr:nth-child({place + 1}) a") == name
        page.click("text=Back to the report")
    assert "<i>units" in page.inner_text("h1")
    assert page.locator("script, img").count() == 2
    expected = [f"'{name}" if name == "=1+1" else name for name in NAMES]
    assert [row["Series"] for row in saved(page, "#save")][: len(NAMES)] == expected
    page.fill("#search", "falling")
    assert float(saved(page, "#save")[0]["Forecast total"]) < 0
    assert len(saved(page, "#save-periods")) == 12


def test_a_hierarchy_is_browsed_from_the_total_down(visit):
    page = visit("hierarchy")
    assert page.locator("#parts caption").all_inner_texts() == ["By category", "By region"]
    assert opened(page, "#parts td a:text-is('north')") == "north"
    assert page.locator("#opened path.band").count() == 2
    assert "Totals by quarter" in page.inner_text("#opened")
    *drivers, total = (
        float(text.replace(",", "").replace("−", "-"))
        for text in page.locator("#opened .bars li > b").all_inner_texts()
    )
    assert sum(drivers) == pytest.approx(total, abs=2)
    for name in ("north / York", "north / York / tools", "north / York / tools / shears"):
        page.click(f"#opened td a:text-is('{name}')")
        page.wait_for_selector(f"#opened h2:text-is('{name}')")
    assert page.locator(".parents a").all_inner_texts() == ["Total", "north / tools / shears", "north / York / tools"]


def test_a_long_line_has_no_false_zigzags(visit):
    page = visit("long")
    page.click("text=Show more history")
    heights = [float(y) for y in re.findall(r" ([\d.]+)", page.get_attribute("#total path.actual", "d"))]
    assert 1000 < len(heights) < 4100
    assert heights == sorted(heights)


def test_the_page_and_the_library_write_numbers_alike(visit):
    values = [0, 0.05, -0.5, 1, 12.0, 29.04, 100.4, 1234.56, -98765432.1, 0.00012345, 1.5e-7, 2.5e20, 1e15]
    assert visit().evaluate("values => values.map(number)", values) == list(map(words.number, values))


def test_a_diagnosis_draws_every_step_with_seasonal_ticks_and_a_legend(visit):
    steps = visit("diagnosis").locator(".step").all()
    assert [step.locator("svg").count() > 0 for step in steps] == [True] * 6
    assert steps[2].locator(".across").first.locator("span").all_inner_texts()[:2] == ["12", "24"]
    assert "Beyond chance" in steps[2].inner_text()


def test_it_reads_without_scripts(visit):
    page = visit(java_script_enabled=False)
    assert page.locator("#rows td:first-child").all_text_contents()[1:4] == NAMES[:3]
    assert "80% range" in page.inner_text(".tiles")


def test_a_long_forecast_prints_whole(visit, tmp_path):
    page = visit("long")
    page.click("summary:text('Forecast by period')")
    text = "".join(printed(page, tmp_path, "A4"))
    assert all(f"Period {20_000 + step} " in text for step in range(70))


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_filtered_table_prints_as_such_with_headers_and_no_stray_rows(visit, tmp_path, paper):
    page = visit(place="#search=sku")
    sheets = printed(page, tmp_path, paper)
    assert "Selected series: Matching “sku”" in "".join(sheets)
    assert "All series" not in "".join(sheets)
    counts = [len(re.findall(r"^ *sku-\d+ .*%$", sheet, re.M)) for sheet in sheets]
    assert sum(counts) == 140
    for sheet, count in zip(sheets, counts):
        assert count == 0 or (count >= 3 and re.search(r"Series +Attention", sheet))
        assert len(re.findall(r"^ *\w{3} 2024  .* to ", sheet, re.M)) % 12 == 0
    assert len(column(page, 1)) == 15
