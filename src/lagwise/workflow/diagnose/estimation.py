"""Step 4: fitting the candidates on one scale and one differencing, and choosing among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from lagwise.data.batch import Batch
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.kernels.arima.search import LONGEST_SEASONAL_LAG
from lagwise.models.arima.spec import ARIMA, AutoARIMA
from lagwise.models.compose.transformed import BoxCox, Log
from lagwise.models.contract import Model
from lagwise.stats.hypothesis import SIGNIFICANCE, HypothesisTest
from lagwise.stats.residuals import ljung_box
from lagwise.stats.samples import closed_up
from lagwise.workflow.diagnose.identification import MOST_ORDINARY, MOST_SEASONAL, Orders
from lagwise.workflow.diagnose.steps import Step, Table, attempt, p_of, rejects
from lagwise.workflow.diagnose.working import Working

TIE = 2.0  # a smaller gap in BIC is no real evidence
DECISIVE = 10.0
_CLEARLY_NOT_WHITE = 0.01
_NOISELESS = 0.005
_VALUES_PER_TERM = 5
_MOST_ROUNDS = 4
_SIMPLE = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
_SHOWN = 6


@dataclass(frozen=True)
class Candidate:
    orders: Orders
    source: str
    fit: Any  # an ARIMA fit, or one under a transform, which passes the ARIMA's attributes on

    @property
    def name(self) -> str:
        return self.fit.unwrapped.name

    @property
    def size(self) -> int:
        return self.orders.terms + self.orders.drift

    @cached_property
    def whiteness(self) -> HypothesisTest | None:
        return attempt(ljung_box, self.fit.innovations, fitted=self.orders.terms, season=self.fit.season)


def fit_on(model: Model, batch: Batch, lam: float | None) -> Any:
    model = model if lam is None else BoxCox(model, lam) if lam else Log(model)
    estimates = model.estimate(batch)
    if estimates.failed[0]:
        raise InputError(estimates.notes[0])
    return model.view(estimates, batch)


class Contest:
    """The candidates so far, each fitted once."""

    def __init__(self, series: Working) -> None:
        self.series = series
        self.may_drift = series.d + series.D == 1
        self.candidates: dict[Orders, Candidate] = {}

    def enter(self, orders: Orders, source: str) -> Candidate:
        if orders not in self.candidates:
            series, (p, q, P, Q, drift) = self.series, orders
            season = series.season if P or series.D or Q else None
            model = ARIMA((p, series.d, q), (P, series.D, Q), season, drift=drift)
            self.candidates[orders] = Candidate(orders, source, fit_on(model, series.batch, series.lam))
        return self.candidates[orders]

    def offer(self, orders: Orders, source: str) -> None:
        """Enter it if the series is long enough to estimate so many terms, so far back."""
        series, seasons = self.series, max(orders.P, orders.Q)
        reach = min(series.count // 2, LONGEST_SEASONAL_LAG) if series.season > 1 else 0
        spare = series.count - len(series.batch.regressor_names)
        within = max(orders.p, orders.q) <= MOST_ORDINARY and seasons <= MOST_SEASONAL and min(orders[:4]) >= 0
        if within and seasons * series.season <= reach and _VALUES_PER_TERM * orders.terms <= spare:
            self.enter(orders, source)

    def search(self, criterion: Literal["bic", "aicc"]) -> Orders:
        series = self.series
        found = fit_on(AutoARIMA(series.season, series.d, series.D, criterion=criterion), series.batch, series.lam)
        (p, _, q), (P, _, Q) = found.order, found.seasonal
        return Orders(p, q, P, Q, self.may_drift and "drift" in found.params)

    def challenge(self, orders: Orders) -> None:
        """Box and Jenkins's check: a model should lose by dropping a term, and gain nothing by adding one."""
        for name, count in zip(Orders._fields, orders[:4]):
            for change, source in ((-1, "a term fewer"), (1, "a term more")):
                self.offer(orders._replace(**{name: count + change}), source)  # type: ignore[arg-type]
        if self.may_drift:
            self.offer(orders._replace(drift=not orders.drift), "a term fewer" if orders.drift else "a term more")
        # No path of single improvements need lead from an AR to the MA that it imitates.
        self.offer(orders._replace(P=orders.Q, Q=orders.P), "simple rival")
        for p, q in _SIMPLE:
            self.offer(orders._replace(p=p, q=q), "simple rival")

    @property
    def ranked(self) -> list[Candidate]:
        """By BIC. A fit that rounding has left without a likelihood is dropped."""
        scored = (each for each in self.candidates.values() if not math.isnan(each.fit.bic))
        return sorted(scored, key=lambda each: (each.fit.bic, each.size))


def estimation_step(series: Working, suggested: list[Orders]) -> tuple[Step, Candidate]:
    contest = Contest(series)
    found = contest.search("bic")
    for orders in (orders._replace(drift=found.drift) for orders in suggested):
        contest.offer(orders, "correlograms, search" if orders == found else "correlograms")
    contest.offer(found, "search by BIC")
    contest.enter(Orders(), "no terms")
    for _ in range(_MOST_ROUNDS):
        leader = contest.ranked[0]
        if series.spread_of(closed_up(leader.fit.innovations)) < _NOISELESS * series.spread:
            break  # further terms would only chase rounding
        contest.challenge(leader.orders)
        if contest.ranked[0] is leader:
            break
    if rejects(contest.ranked[0].whiteness):
        contest.offer(contest.search("aicc"), "search by AICc")
    winner, reason = _winner(ranked := contest.ranked)
    evidence = [
        f"{counted(len(ranked), 'candidate')}, fitted by exact maximum likelihood. All have the same transform and "
        "differences, so their criteria compare; lower is better. BIC ranks them, since AICc keeps needless terms."
    ]
    return _step(winner, ranked, f"{winner.fit.name} wins: {reason}.", evidence), winner


def plain_step(series: Working, why: str) -> tuple[Step, Candidate]:
    """Where there is nothing to choose: a model with no AR or MA terms."""
    contest = Contest(series)
    exact_slope = contest.may_drift and not series.spread and series.is_shifted and series.count > 2
    only = contest.enter(Orders(drift=exact_slope), "no terms")
    return _step(only, [only], f"{only.fit.name}: {why}.", []), only


def _winner(ranked: list[Candidate]) -> tuple[Candidate, str]:
    """The lowest BIC, unless it fails the residual check narrowly ahead of one that passes, or ties with a simpler."""
    lowest = ranked[0]

    def within(margin: float) -> Iterator[Candidate]:
        return (each for each in ranked if each.fit.bic < lowest.fit.bic + margin and not rejects(each.whiteness))

    if lowest.whiteness and lowest.whiteness.rejected:
        for other in within(DECISIVE if lowest.whiteness.p_value < _CLEARLY_NOT_WHITE else TIE):
            return other, f"it has the lowest BIC of those that leave white residuals, which {lowest.name} does not"
    elif "correlograms" not in lowest.source:
        for other in within(TIE):
            if "correlograms" in other.source and other.size <= lowest.size:
                gap = f"{lowest.name} is no simpler and has a BIC lower by only {other.fit.bic - lowest.fit.bic:.1f}"
                return other, f"the correlograms point to it, while {gap}"
    return lowest, "it has the lowest BIC" + ", and the correlograms point to it" * ("correlograms" in lowest.source)


def _step(winner: Candidate, ranked: list[Candidate], conclusion: str, evidence: list[str]) -> Step:
    fit = winner.fit
    coefficients = fit.coefficients.to_dicts() if len(fit.params) > 1 else []
    tables = [_candidates_table(winner, ranked)] * (len(ranked) > 1) + [_coefficients_table(coefficients)]
    candidates = [
        {"model": each.name, **each.orders._asdict(), "source": each.source, "bic": each.fit.bic, "aicc": each.fit.aicc}
        | {"ljung_box_p": each.whiteness.p_value if each.whiteness else None, "winner": each is winner}
        for each in ranked
    ]
    facts = {"model": fit.name, "order": fit.order, "seasonal": fit.seasonal, "equation": str(fit.equation)}
    facts |= {"coefficients": coefficients, "sigma2": fit.sigma2, "candidates": candidates}
    scale = "" if fit.unwrapped is fit else " y is the transformed series,"
    first, *rest = fit.equation.splitlines()
    equation = [f"The winner: {first}", *rest, f"Here{scale} B steps back one period, and e is the error."]
    verdict = " ".join(filter(None, [conclusion, _significance(coefficients)]))
    return Step("estimation", verdict, evidence + equation, [table for table in tables if table.rows], facts)


def _candidates_table(winner: Candidate, ranked: list[Candidate]) -> Table:
    rows = [
        ("*" * (each is winner), each.name, each.source, each.fit.bic, each.fit.aicc, p_of(each.whiteness))
        for place, each in enumerate(ranked)
        if place < _SHOWN or each is winner or each.source.startswith(("correlograms", "search"))
    ]
    title = "Candidates" if len(rows) == len(ranked) else f"{len(rows)} of the {len(ranked)} candidates"
    columns = ("", "model", "from", "BIC", "AICc", "Ljung-Box p")
    return Table(f"{title} (* is the winner)", columns, ("", "", "", ".1f", ".1f", ">"), rows)


def _coefficients_table(coefficients: list[dict[str, Any]]) -> Table:
    def verdict(p: float | None) -> tuple[str, str]:
        if p is None:
            return "", "unknown"
        return "< 0.001" if p < 0.001 else f"{p:.3f}", "yes" if p < SIGNIFICANCE else "no"

    rows = [(row["name"], row["estimate"], row["std_error"], row["z"], *verdict(row["p"])) for row in coefficients]
    columns = ("term", "estimate", "std error", "z", "p", "significant")
    return Table("Coefficients", columns, ("", ".4g", ".3g", ".2f", ">", ""), rows)


def _significance(coefficients: list[dict[str, Any]]) -> str:
    tested = [row for row in coefficients if row["name"] != "mean"]
    if unknown := [row["name"] for row in tested if row["p"] is None]:
        return f"The data give no standard error for {listed(unknown)}."
    if weak := [row["name"] for row in tested if row["p"] >= SIGNIFICANCE]:
        return f"At 5%, {listed(weak)} cannot be told from zero."
    return f"At 5%, {listed([row['name'] for row in tested])} {'are' if tested[1:] else 'is'} significant." * bool(
        tested
    )
