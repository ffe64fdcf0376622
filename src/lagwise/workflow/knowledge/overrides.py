"""End dates and overrides, which the planner lays over the forecasts."""

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.panel import Panel
from lagwise.data.wording import listed
from lagwise.errors import InputError
from lagwise.models.estimates import join_notes, texts
from lagwise.workflow.knowledge.rules import Rules
from lagwise.workflow.totals.tree import ALL, Tree

UNUSED = "Overrides outside the periods forecast are not used"
_MOST_ROUNDS = 500
_TOLERANCE = 1e-9


def past_their_ends(rules: Rules | None, panel: Panel, horizon: int) -> Bools:
    """(series, horizon): the steps after each series' last period on sale."""
    lasts = np.full(len(panel), np.iinfo(np.int64).max)
    if rules:
        rules.require_matches(panel.ids, "--ends")
        which, series = rules.matches(panel.ids)
        np.minimum.at(lasts, series, np.array(rules.lasts)[which])
    return panel.batch.ends[:, None] + np.arange(horizon) > lasts[:, None]


def overridden(
    rules: Rules, panel: Panel, tree: Tree | None, points: Floats, ended: Bools, bounds: tuple[float, float]
) -> tuple[Floats, Texts]:
    """The series' points under the overrides, and for each total and series a note on its own.

    An override of a total is shared among its other series in proportion to their forecasts.
    """
    which, nodes = _matched(rules, panel.ids, tree)
    totals, values = tree.totals if tree else 0, np.array(rules.values)[which]
    steps = np.array(rules.firsts, np.int64)[which] - panel.batch.ends[np.maximum(nodes - totals, 0)]
    inside = (steps >= 0) & (steps < points.shape[1])
    points = points.copy()
    for step in np.unique(steps[inside]).tolist():
        now = np.flatnonzero(steps == step)
        places = [rules.places[i] for i in which[now]]
        column = points[:, step].copy()
        wrong = _apply(column, ended[:, step], nodes[now], values[now], tree, bounds)
        if len(wrong):
            when = panel.calendar.label(rules.firsts[which[now[0]]])
            raise InputError(
                f"In --overrides, {listed([places[i] for i in wrong[:6]], len(wrong))} cannot hold for {when}, beside "
                "the other overrides, the end dates and the bounds. Make them agree, or leave one out."
            )
        points[:, step] = column
    notes = texts(totals + len(panel))
    notes[nodes[inside]] = "Overridden."
    return points, join_notes(notes, _unused_notes(rules, which[~inside], nodes[~inside], panel, len(notes)))


def _unused_notes(rules: Rules, which: Ints, nodes: Ints, panel: Panel, count: int) -> Texts:
    """No error, since a store's overrides outlive their periods, and stock levels look only a lead time ahead."""
    notes = texts(count)
    pairs = pl.DataFrame({"node": nodes, "step": np.array(rules.firsts, np.int64)[which]})
    for node, steps in pairs.group_by("node").agg(pl.col("step").unique().sort()).iter_rows():
        periods = listed(list(map(panel.calendar.label, steps[:3])), len(steps))
        notes[node] = f"{UNUSED}: {periods}."
    return notes


def _matched(rules: Rules, ids: pl.DataFrame, tree: Tree | None) -> tuple[Ints, Ints]:
    if lacking := [name for name in ids.columns if name not in rules.ids]:
        if tree is None:
            raise InputError(f"--overrides lacks {listed(lacking)}. Add that, or override totals with --hierarchy.")
        rules = _with_lacking(rules, lacking, tree)
    rules.require_matches(tree.ids if tree else ids, "--overrides")
    return rules.matches(tree.ids if tree else ids)


def _with_lacking(rules: Rules, lacking: list[str], tree: Tree) -> Rules:
    """A column that the table lacks is summed over, unless the others imply it, as a store does its region."""
    broadest = (
        tree.ids[:, :-1].unique(list(rules.ids), keep="first", maintain_order=True) if rules.ids else tree.ids[:1]
    )
    given = pl.DataFrame(rules.ids, dict.fromkeys(rules.ids, pl.String))
    found = given.join(broadest, on=given.columns, how="left", maintain_order="left") if rules.ids else broadest
    implied = {name: np.resize(found[name].fill_null(ALL).to_numpy(), len(rules)).tolist() for name in lacking}
    return Rules(rules.ids | implied, rules.firsts, rules.lasts, rules.values, rules.places)


def _apply(
    points: Floats, ended: Bools, nodes: Ints, values: Floats, tree: Tree | None, bounds: tuple[float, float]
) -> Ints:
    """Change one step's points in place. Returns the overrides that do not hold in the end, and those they touch."""
    totals = tree.totals if tree else 0
    members = [tree.members(node) if tree and node < totals else np.array([node - totals]) for node in nodes.tolist()]
    free, signed = ~ended & ~np.isnan(points), (points < 0).any() or (values < 0).any()
    for group, value in zip(members, values):
        if len(group) == 1 and not ended[group[0]]:
            points[group], free[group] = np.clip(value, *bounds), False
    shared = sorted((i for i, group in enumerate(members) if len(group) > 1), key=lambda i: len(members[i]))
    for _ in range(_MOST_ROUNDS):  # iterative proportional fitting, since crossed totals overlap
        for i in shared:
            movable = members[i][free[members[i]]]
            weights = np.abs(points[movable]) if np.abs(points[movable]).sum() else np.ones(len(movable))
            moved = points[movable] + (values[i] - np.nansum(points[members[i]])) * weights / weights.sum()
            points[movable] = np.clip(moved, bounds[0] if signed else max(bounds[0], 0), bounds[1])
        misses = np.abs([np.nansum(points[group]) for group in members] - values) > _TOLERANCE * (np.abs(values) + 1e-9)
        if not misses.any():
            return np.empty(0, np.int64)
        if not shared:
            break
    touched = np.concatenate([members[i] for i in np.flatnonzero(misses)])
    return np.flatnonzero([np.isin(group, touched).any() for group in members])
