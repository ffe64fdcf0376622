"""The series that a job forecasts: the table's own, with newcomers, borrowed pasts, and a hierarchy's totals."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.data.batch import Batch
from lagwise.data.panel import Panel
from lagwise.models.estimates import join_notes, texts
from lagwise.workflow.knowledge.borrowing import ages, from_groups, from_models, long_cycle, with_newcomers, with_pasts
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.totals.histories import have_ended, to_common_end, totals_of, totals_with_pasts
from lagwise.workflow.totals.tree import Tree

_ENDED = "Its values stop before the table's end, so it counts as ended."


@dataclass(frozen=True)
class Shaped:
    series: Panel  # as they happened
    seen: Batch  # as the model sees them
    sources: Ints  # for each, the table's series that it is, or that it follows if it has no rows yet
    changed: Bools  # whether estimates made on the table do not hold for it
    ended: Bools
    tree: Tree | None = None
    totals: Batch | None = None  # as they happened
    totals_seen: Batch | None = None

    @classmethod
    def of(cls, panel: Panel, known: Known) -> "Shaped":
        sources, none = np.arange(len(panel)), np.zeros(len(panel), np.bool_)
        if not (known.hierarchy or known.like):
            return cls(panel, panel.batch, sources, none, none)
        if known.like:
            panel, sources = with_newcomers(panel, known.like)
        ended, tree = np.zeros(len(panel), np.bool_), None
        if known.hierarchy:
            tree = Tree.of(panel.ids, known.hierarchy)
            ended = have_ended(panel.batch, known.excluded_at_end(panel))
            panel = replace(panel, batch=to_common_end(panel.batch, ended))
        pasts = from_groups(panel.batch, tree) if tree else {}
        pasts = {i: past for i, past in pasts.items() if not ended[i]} | from_models(panel, known.like)
        seen, notes = with_pasts(panel.batch, pasts)
        notes[ended] = _ENDED
        changed = ended.copy()
        changed[list(pasts)] = True
        panel = replace(panel, notes=join_notes(notes, panel.notes))
        if tree is None:
            return cls(panel, seen, sources, changed, ended)
        totals = totals_seen = totals_of(tree, panel.batch)
        if pasts:
            borrowed = np.where(changed & ~ended, seen.lengths - ages(panel.batch), 0)
            totals_seen = totals_with_pasts(tree, seen, borrowed, ended | _silent(seen))
        return cls(panel, seen, sources, changed, ended, tree, totals, totals_seen)

    @property
    def whole(self) -> Panel:
        """The totals and then the series, as they happened."""
        if self.tree is None or self.totals is None:
            return self.series
        batch, notes = (
            Batch.concat([self.totals, self.series.batch]),
            np.append(texts(self.tree.totals), self.series.notes),
        )
        return replace(self.series, ids=self.tree.ids, batch=batch, notes=notes, level=self.tree.ids.columns[-1])


def _silent(batch: Batch) -> Bools:
    """Series with nothing but zeros and gaps for the last half of a long cycle."""
    return batch.without_zeros().trailing_gaps() >= max(long_cycle(batch) // 2, 3)
