"""The rule models of Song and Chissom, Chen and Yu."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError, one_of, whole_number
from lagwise.kernels.fuzzy.rules import CENTRES, CHEN, DEEPEST, LENGTH, ORDER, SETS, SONG_CHISSOM, YU, Rules
from lagwise.models.contract import Refusals
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.fit import Fit, Text
from lagwise.models.fuzzy.base import HEADER, FuzzyFit, FuzzyForecast, FuzzyModel, Matrices, Plan, number_labels
from lagwise.models.fuzzy.words import find_words, ranks, unknown_word
from lagwise.models.layout import Rows

# The first of each is kept unless another does better.
INTERVALS = (7, 3, 5, 10, 15)
ORDERS = (1, 2, 3)
MAX_INTERVALS = 1000
MAX_ORDER = 60
MAX_VALUES = 100_000  # each distinct run of states takes a pass over the series
_RULES_IN_SUMMARY = 30


@dataclass(frozen=True, repr=False)
class RuleModel(FuzzyModel):
    """Cuts each series into `intervals` sets, and learns which sets have followed the last `order` ones.

    Either is chosen by rolling-origin error if left out. `partition` is "equal", over `universe` or else the range
    seen, or "cmeans". `words` names the values of a series of words, from lowest to highest.
    """

    intervals: int | None = None
    universe: tuple[float, float] | None = None
    order: int | None = None
    partition: str = "equal"
    words: tuple[str, ...] | None = None

    method: ClassVar[int]

    def _check(self) -> None:
        super()._check()
        if self.intervals is not None:
            whole_number("intervals", self.intervals, 2, MAX_INTERVALS)
        if self.order is not None:
            whole_number("order", self.order, 1, MAX_ORDER)
        one_of("partition", self.partition, "equal", "cmeans")
        one_of("deepen", self._deepens, True, False)
        if self.universe is not None:
            self._bounds("universe", self.universe)
            if self.partition == "cmeans":
                raise InputError('partition="cmeans" places the sets by itself. Leave out universe or partition.')
        if self.words is not None:
            self._check_words(self.words)

    def _check_words(self, words: Any) -> None:
        texts = isinstance(words, tuple) and all(isinstance(word, str) for word in words)
        if not (texts and 2 <= len(set(words)) == len(words) <= MAX_INTERVALS):
            raise InputError(f"words takes 2 to {MAX_INTERVALS:,} different words, lowest first, but it is {words!r}.")
        resized = self.intervals not in (None, len(words)) or self.universe or self.partition != "equal"
        if resized or self.log or self.difference:
            raise InputError(
                "Each word is a set already. Leave out intervals, universe, partition, log and difference."
            )

    @property
    def _deepens(self) -> bool:
        return getattr(self, "deepen", False)

    def _in_levels(self) -> bool:
        return bool(self.universe or self.words)

    def _plan(self, regressors: int) -> Plan:
        fixed = len(self.words) if self.words else self.intervals
        candidates = product((fixed,) if fixed else INTERVALS, (self.order,) if self.order else ORDERS)
        sets, orders = np.array(list(candidates), np.int64).T.copy()
        width, most = regressors + 1, int(sets.max())
        if most**width > 2**52:
            raise InputError(
                f"{width} series with {most} sets each make {most}^{width} states, but the limit is 2^52. "
                "Use fewer intervals or regressors."
            )
        low, high = self._bounds("universe", self.universe) if self.universe else (np.nan, np.nan)
        if self.words:
            low, high = -0.5, most - 0.5
        engine = Rules(
            method=self.method,
            orders=orders,
            sets=sets,
            low=low,
            high=high,
            cmeans=self.partition == "cmeans",
            deepen=bool(self._deepens),
            words=bool(self.words),
        )
        reach = DEEPEST if self._deepens else int(orders.max())
        return Plan(engine, CENTRES + width * most, reach=reach, sets=most, candidates=len(sets), keeps_states=True)

    def _check_learnt(self, rows: Rows, plan: Plan) -> None:
        width = rows.regressors + 1
        rows.whole(ORDER, "order", 1, plan.engine.orders.max())
        sets = rows.whole(SETS, "number of sets", plan.engine.sets.min(), plan.sets)
        periods = rows.whole(LENGTH, "number of periods", 0, rows.lengths - plan.row_size)
        rows.after(CENTRES + width * sets).numbers(periods, "state", -1, sets**width - 1)

    def _refuse(self, batch: Batch) -> Refusals:
        refusals = super()._refuse(batch)
        most = MAX_VALUES // 10 if self._deepens or self.partition == "cmeans" else MAX_VALUES
        for i in np.flatnonzero(batch.lengths > most).tolist():
            refusals[i] = (
                f"{self!r} takes at most {most:,} values, but the series has {batch.lengths[i]:,}. "
                "Use its latest values."
            )
        if self.words:
            unknown = ~np.isin(batch.values, np.arange(len(self.words))) & ~np.isnan(batch.values)
            examples = batch.reduce(np.fmax, np.where(unknown, batch.values, np.nan))
            for i in np.flatnonzero(~np.isnan(examples)).tolist():
                refusals[i] = unknown_word(examples[i].item(), self.words)
        return refusals

    def _labels(self, rows: Ragged) -> Texts:
        codes = (rows.column(HEADER + SETS) * 100 + rows.column(HEADER + ORDER)).astype(np.int64)
        return texts_by_code(codes, lambda code: f"{type(self).__name__}(intervals={code // 100}, order={code % 100})")

    def _restore(self) -> Callable[[Floats], Floats] | None:
        highest = len(self.words or ()) - 1
        return (lambda values: np.clip(np.rint(values), 0, highest) + 0.0) if self.words else super()._restore()

    def fit(self, y: Any, X: Any = None) -> Fit:
        """Fit one series of numbers, or of ordered words."""
        if self.words:
            return super().fit(ranks(y, self.words), X)
        words = find_words(y)
        return replace(self, words=words).fit(y, X) if words else super().fit(y, X)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "RuleFit":
        return RuleFit(self, estimates, batch, index)


@dataclass(frozen=True, repr=False)
class Chen(RuleModel):
    """Chen's fuzzy rules: the average of the levels that have followed the present one.

    With `deepen`, a rule whose past cases disagree looks further back until they agree. That memorises the series.
    """

    deepen: bool = False
    method = CHEN


@dataclass(frozen=True, repr=False)
class Yu(RuleModel):
    """Yu's weighted fuzzy rules: the levels that have followed the present one, with more weight on recent cases."""

    method = YU


@dataclass(frozen=True, repr=False)
class SongChissom(RuleModel):
    """Song and Chissom's fuzzy relation: the levels that most surely followed the present one or its neighbours."""

    method = SONG_CHISSOM


class RuleFit(FuzzyFit):
    model: RuleModel

    @property
    def params(self) -> dict[str, float]:
        return {"intervals": float(self._learnt[SETS]), "order": float(self._learnt[ORDER])}

    @property
    def grids(self) -> dict[str, Floats]:
        """The centres of each series' sets."""
        sets = int(self._learnt[SETS])
        centres = self._learnt[CENTRES : CENTRES + len(self.series_names) * sets].reshape(-1, sets)
        return {name: row[~np.isnan(row)] for name, row in zip(self.series_names, centres)}

    @property
    def centres(self) -> Floats:
        return self.grids[self.series_names[-1]]

    @property
    def set_names(self) -> list[str]:
        return list(self.model.words or (f"A{number + 1}" for number in range(len(self.centres))))

    @property
    def _codes(self) -> list[int]:
        first = CENTRES + len(self.series_names) * int(self._learnt[SETS])
        return self._learnt[first : first + int(self._learnt[LENGTH])].astype(np.int64).tolist()

    @property
    def states(self) -> Floats:
        """The target's set in each period of training from its first value, counting from 1; NaN at a gap."""
        codes = np.array(self._codes)
        return np.where(codes < 0, np.nan, codes % self._learnt[SETS] + 1)

    def _groups(self) -> dict[str, list[int]]:
        """For each condition, the sets that followed it, in time order."""
        codes, order, sets = self._codes, int(self._learnt[ORDER]), int(self._learnt[SETS])
        groups = defaultdict(list)
        for t in range(order, len(codes)):
            if min(codes[t - order : t + 1]) >= 0:
                groups[tuple(codes[t - order : t])].append(codes[t] % sets)
        names = {code: self._state_name(code) for code in set(codes) - {-1}}
        return {", ".join(names[code] for code in key): groups[key] for key in sorted(groups)}

    def _state_name(self, code: int) -> str:
        *inputs, target = np.unravel_index(code, [int(self._learnt[SETS])] * len(self.series_names))
        parts = [self.set_names[target], *(f"{name}:{place + 1}" for name, place in zip(self.series_names, inputs))]
        return f"({' & '.join(parts)})" if inputs else parts[0]

    def _weights(self, followers: list[int]) -> dict[int, float]:
        """Each following set's share of its rule."""
        weights: Counter[int] = Counter()
        for recency, follower in enumerate(followers, 1):
            weights[follower] = weights[follower] + recency if isinstance(self.model, Yu) else 1
        total = weights.total()
        return {follower: weights[follower] / total for follower in sorted(weights)}

    @property
    def rules(self) -> Text:
        """One a line, such as `A1, A2 -> A3`: the sets of the last periods, oldest first, and those that followed."""
        groups, names = self._groups(), self.set_names
        width = max(map(len, groups))
        form = "{} ({:.0%})" if isinstance(self.model, Yu) else "{}"
        return Text(
            "\n".join(
                f"{condition:<{width}} -> "
                + ", ".join(form.format(names[j], share) for j, share in self._weights(followers).items())
                for condition, followers in groups.items()
            )
        )

    def _details(self) -> list[str]:
        lines = []
        for name, grid in list(self.grids.items())[: -1 if self.model.words else None]:
            names = self.set_names if name == self.series_names[-1] else [f"{name}:{j + 1}" for j in range(len(grid))]
            centres = ", ".join(f"{one} = {centre}" for one, centre in zip(names, number_labels(grid)))
            lines.append(f"Centres of the {self.scale} of {name}: {centres}")
        rules = self.rules.splitlines()
        if len(rules) > _RULES_IN_SUMMARY:
            rules[_RULES_IN_SUMMARY:] = [f"and {len(rules) - _RULES_IN_SUMMARY} more in fit.rules"]
        return lines + rules

    def _matrices(self) -> Matrices:
        groups = self._groups()
        shares = np.zeros((len(groups), len(self.centres)))
        for row, weights in zip(shares, map(self._weights, groups.values())):
            row[list(weights)] = list(weights.values())
        return {"Share of each set (columns) in each rule (rows)": (shares, list(groups), self.set_names)}

    def update(self, y: Any, X: Any = None) -> Fit:
        return super().update(ranks(y, self.model.words) if self.model.words else y, X)

    def _forecast(self, distribution: Distribution, future: Future) -> "RuleForecast":
        return RuleForecast(self, distribution, future)


class RuleForecast(FuzzyForecast):
    fit: RuleFit

    @property
    def words(self) -> list[str]:
        """The word of each step; for a series of numbers, the name of the set with the highest membership."""
        best = self.point.astype(np.int64) if self.fit.model.words else self.memberships.argmax(axis=1)
        return np.array(self.fit.set_names)[best].tolist()

    def to_frame(self, *levels: Any, **options: Any) -> Any:
        """For a series of words, with the word and each word's membership as well."""
        import polars as pl

        frame = super().to_frame(*levels, **options)
        if not self.fit.model.words:
            return frame
        grades = {f"is_{word}": column for word, column in zip(self.fit.model.words, self.memberships.T)}
        return frame.with_columns(word=pl.Series(self.words), **grades)
