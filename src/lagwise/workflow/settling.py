"""From the models' own forecasts to the plan: reconciled, within bounds, ended and overridden."""

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.data.batch import Batch
from lagwise.data.wording import counted
from lagwise.models.estimates import join_notes, texts, texts_by_code
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.knowledge.overrides import overridden, past_their_ends
from lagwise.workflow.outcome import Forecasts
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.predicting import Stretches
from lagwise.workflow.shaping import Shaped
from lagwise.workflow.totals.reconcile import METHODS, moved_with_points, reconciled


def settled(base: Forecasts, shaped: Shaped, known: Known, stretches: Stretches | None) -> Forecasts:
    """`base` holds the totals and then the series. Each one's limits are its own, moved along with its points."""
    tree, panel, old = shaped.tree, shaped.series, base.columns["forecast"]
    if not (tree or known.ends or known.overrides):
        return base
    totals, (low, high) = tree.totals if tree else 0, known.limits
    failed = base.failed[totals:] & ~shaped.ended
    floors = np.maximum(np.where(panel.batch.reduce(np.fmin) < 0, -np.inf, 0.0), low)[:, None]
    points = np.where(shaped.ended[:, None], 0.0, old[totals:])
    if tree and shaped.totals_seen:
        history, start = Batch.concat([shaped.totals_seen, shaped.seen]), np.concatenate([old[:totals], points])
        points = reconciled(tree, known.reconcile or METHODS[0], start, history, failed | shaped.ended, base.residuals)
        points = np.where(failed[:, None], np.nan, np.clip(points, floors, high))
    ended = past_their_ends(known.ends, panel, old.shape[1])
    notes = texts(len(old))
    notes[totals:][ended.any(axis=1)] = "It is zero after its end date."
    ended |= shaped.ended[:, None]
    points[ended & ~failed[:, None]] = 0.0

    with_totals = tree.with_totals if tree else np.copy
    extra = {}
    if known.overrides is not None:
        extra[BEFORE_OVERRIDES] = with_totals(points)
        points, override_notes = overridden(known.overrides, panel, tree, points, ended, (low, high))
        notes = join_notes(notes, override_notes)
    new, dead = with_totals(points), with_totals(np.where(ended, 0.0, 1.0)) == 0
    lacking = with_totals(np.where(failed, 0.0, 1.0)) == 0  # a total has no forecast if none of its series has
    for column in (new, *extra.values()):
        column[lacking] = np.nan
    dead[lacking] = False
    limits = with_totals(floors), np.append(np.full((totals, 1), np.inf), np.full_like(floors, high), axis=0)
    limits[0][:totals] = np.where(limits[0][:totals] < -1e300, -np.inf, limits[0][:totals])
    columns = moved_to(base.columns, new, dead, *limits) | extra
    sums = {}
    if stretches:
        sums = moved_to(
            base.sums, stretches.summed(new), stretches.summed(1.0 - dead) == 0, np.minimum(limits[0], 0), np.inf
        )
        sums |= {name: stretches.summed(column) for name, column in extra.items()}
    if tree:
        notes[:totals] = join_notes(notes[:totals], texts_by_code(tree.sums @ failed.astype(np.int64), _left_out))
    own_notes = np.where(np.append(np.zeros(totals, np.bool_), shaped.ended), "", base.notes)
    return Forecasts(columns, base.labels, join_notes(notes, own_notes), lacking, sums)


def moved_to(
    columns: dict[str, Floats], new: Floats, dead: Bools, low: Floats, high: Floats | float
) -> dict[str, Floats]:
    old, moved = columns["forecast"], {"forecast": new}
    for name, limits in columns.items():
        if name != "forecast":
            shifted = np.clip(moved_with_points(limits, old, new, low), low, high)
            shifted = np.where((limits % 1 == 0).all(axis=1, keepdims=True), np.rint(shifted), shifted)
            if name.startswith(("lo_", "hi_")):  # rounding must not push a limit past the point that it held
                side = 1 if name.startswith("hi_") else -1
                passed = (side * (limits - old) >= 0) & (side * (shifted - new) < 0)
                shifted = np.where(passed, side * np.ceil(side * new), shifted)
            moved[name] = np.where(dead, 0.0, shifted)
    return moved


def _left_out(count: float) -> str:
    return f"It leaves out {counted(int(count), 'row')} of the hierarchy with no forecast." if count else ""
