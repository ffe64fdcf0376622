"""Which model won a backtest, by how much, and whether that could be chance."""

from typing import Any, NamedTuple

import numpy as np

from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.report.html import words
from lagwise.report.html.comparison import mean, summed
from lagwise.report.html.record import Record, shown_name, table_of
from lagwise.stats.hypothesis import SIGNIFICANCE, HypothesisTest
from lagwise.stats.residuals import diebold_mariano
from lagwise.workflow.backtest.leaderboard import BASELINE

FEWEST_COMPARED = 3
FEW_COMPARED = 10
SAME = 0.0005  # a smaller lead rounds to nothing


class Verdict(NamedTuple):
    headline: str
    sentences: list[str]
    tone: str
    tests: dict[str, HypothesisTest | None]  # of each other model against the winner


def verdict_of(record: Record) -> Verdict:
    if not record.ranked:
        return Verdict("No model could be scored", ["None made a forecast of the values held out."], "warn", {})
    winner, *others = record.ranked
    if not others:
        return Verdict("Only seasonal naive was scored", ["There is no other model to set against it."], "warn", {})
    tests = {name: _test(record, winner, name) for name in others}
    second, test, metric = others[0], tests[others[0]], record.metric.upper()
    first_name, second_name = shown_name(winner), _in_a_sentence(second)
    lead = 1 - record.error(winner) / record.error(second)
    if not lead >= SAME:
        tie = f"Their errors are the same, with a {metric} of {words.number(record.error(winner))}."
        return Verdict(f"{first_name} and {second_name} tie", [tie, *_on_naive(record, tests)], "", tests)
    scores = f"{metric} {record.error(winner):,.3f} against {record.error(second):,.3f}"
    sentences = [f"It has {words.rough_percent(lead)} less error than the runner-up, {second_name} ({scores})."]
    if _by_series(record):
        own, other = (summed(np.abs(record.errors(name)), (0, 2)) for name in (winner, second))
        sentences.append(f"It is ahead in {(own < other).sum():,} series, and behind in {(own > other).sum():,}.")
    evidence = _evidence(record)
    if test is None:
        headline = f"{first_name} leads, on too little evidence to call it the winner"
        sentences.append(f"With only {evidence}, chance cannot be ruled out. Add windows.")
    elif _is_real(test):
        headline = f"{first_name} wins, and its lead is unlikely to be chance"
        sentences.append(f"Over {evidence}, chance would rarely give such a lead ({test.p_text}).")
    else:
        headline = f"{first_name} leads, but that could be chance"
        sentences.append(f"Over {evidence}, chance could well give such a lead ({test.p_text}).")
        if test.observations < FEW_COMPARED:
            sentences.append("So small a test proves little.")
        elif close := [_in_a_sentence(name) for name in others[1:] if not _is_real(tests[name])]:
            sentences.append(f"Nor is it clearly ahead of {listed(close)}.")
    tone = "warn" if winner == BASELINE else "good" if _is_real(test) else ""
    return Verdict(headline, sentences + _on_naive(record, tests), tone, tests)


def with_tests(table: dict[str, Any], record: Record, verdict: Verdict) -> dict[str, Any]:
    """The leaderboard, with each model's distance from the winner."""
    if not verdict.tests:
        return table
    best, rows = record.error(record.ranked[0]), []
    for name, row in zip(record.board["model"], table["rows"]):
        test = verdict.tests.get(name)
        behind = words.change(record.error(name) / best - 1) if name in verdict.tests else ""
        chance = f"{'Unlikely' if _is_real(test) else 'Not ruled out'} ({test.p_text})" if test else ""
        rows.append([*row[:4], behind, chance, *row[4:]])
    columns = [*table["columns"][:4], "Error against the leader's", "Is that chance?", *table["columns"][4:]]
    return table_of(columns, rows)


def _on_naive(record: Record, tests: dict[str, HypothesisTest | None]) -> list[str]:
    winner = record.ranked[0]
    if winner == BASELINE:
        return ["No model that was tried beats simply repeating the past."]
    if record.ranked[1] == BASELINE:
        return []
    lead, test = 1 - record.error(winner) / record.error(BASELINE), tests[BASELINE]
    chance = f", which {'is unlikely to' if _is_real(test) else 'could'} be chance ({test.p_text})" if test else ""
    return [f"It has {words.rough_percent(lead)} less error than seasonal naive{chance}."] if lead >= SAME else []


def _is_real(test: HypothesisTest | None) -> bool:
    return bool(test and test.p_value < SIGNIFICANCE and test.statistic < 0)


def _in_a_sentence(name: str) -> str:
    return "seasonal naive" if name == BASELINE else name


def _by_series(record: Record) -> bool:
    return record.metric == "mase" and int(np.count_nonzero(record.by_row.points)) >= FEWEST_COMPARED


def _evidence(record: Record) -> str:
    if _by_series(record):
        return f"{np.count_nonzero(record.by_row.points):,} series"
    return counted(int(np.isfinite(record.backtest.scored).any(axis=(1, 2)).sum()), "test window")


def _test(record: Record, first: str, second: str) -> HypothesisTest | None:
    """Diebold and Mariano's, on what the ranking averages: each series' error, or for one or two each window's."""
    tested = record.backtest
    try:
        if _by_series(record):
            return tested.compare(first, second)
        scales = tested.scales[0][..., None] if record.metric == "mase" else 1.0
        sizes = (np.abs(record.errors(name)) / scales for name in (first, second))
        errors = np.array([mean(size.reshape(len(size), -1)) for size in sizes])
        errors = errors[:, np.isfinite(errors).all(axis=0)]
        if errors.shape[1] < FEWEST_COMPARED:
            return None
        return diebold_mariano(errors[0], errors[1], -(-tested.plan.horizon // tested.plan.step), power=1)
    except InputError:  # too few, or all alike
        return None
