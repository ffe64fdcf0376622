"""Learn Auto's constants from backtests inside the training parts of M3 and Tourism, and write models/auto/learnt.py.

No test part is read. With --check, it learns from the earlier origins alone, scores the latest, and writes nothing.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import brentq, minimize

import lagwise as lw
from benchmarks.competitions import Group, groups
from lagwise.data.batch import Future
from lagwise.models.auto import learnt, limits
from lagwise.models.auto.spec import TRIM
from lagwise.models.auto.weights import learnt_weights
from lagwise.models.distributions import normal_quantiles

ORIGINS = (1 / 2, 1, 3 / 2, 2, 5 / 2)  # in horizons before the end of each training part
RIDGE = 2e-3  # with less, weights learnt at some origins do worse than equal ones at the others
PROBABILITIES = np.array([0.025, 0.1, 0.9, 0.975])


@dataclass
class Trial:
    group: Group
    forecast: limits.Widened
    suited: np.ndarray

    @classmethod
    def of(cls, group: Group) -> "Trial":
        model, batch = lw.Auto(), group.batch()
        estimates = model.estimate(batch)
        forecast = model.predict(estimates, batch, Future.blank(len(batch), group.horizon))
        ordinary = np.flatnonzero(model.layout(estimates)[0] == 0)
        if len(ordinary) < len(batch):
            return cls.of(replace(group, train=[group.train[i] for i in ordinary], test=group.test[ordinary]))
        return cls(group, forecast, model.weights_of(estimates)[: learnt.WEIGHTS.shape[1]] > 0)


def point_loss(trial: Trial):
    """The mean of sMAPE, MAPE and MASE, each relative to equal weights', as a function with its gradient."""
    actual, features, scales = trial.group.test, trial.forecast.features, trial.group.scales()
    points = np.zeros((len(trial.suited), *actual.shape))
    points[trial.suited.any(axis=1)] = np.nan_to_num([member.point for member in trial.forecast.blend.members])
    order = np.argsort(points, axis=0)
    ranked = np.take_along_axis(points, order, 0)
    rises, back = np.diff(ranked, axis=0), np.argsort(order, axis=0)

    def measures(constants):
        weights = np.exp(features @ constants).T * trial.suited
        weights /= weights.sum(axis=0)
        below = np.cumsum(np.take_along_axis(weights[:, :, None], order, 0), axis=0)[:-1]
        point = np.maximum(
            ranked[-1] - (rises * (np.clip(below, TRIM, 1 - TRIM) - TRIM)).sum(axis=0) / (1 - 2 * TRIM), 0
        )
        by_rank = -rises * ((below > TRIM) & (below < 1 - TRIM)) / (1 - 2 * TRIM)
        by_weight = np.take_along_axis(
            np.cumsum(np.pad(by_rank, ((0, 1), (0, 0), (0, 0)))[::-1], axis=0)[::-1], back, 0
        )
        error, total, floor = point - actual, point + actual + 1e-9, np.maximum(actual, 0.25 * scales)
        losses = np.array([np.abs(error) / total, np.abs(error) / floor, np.abs(error) / scales]).mean(axis=(1, 2))
        slopes = (
            np.sign(error) * np.array([2 * actual / total**2, 1 / floor, np.ones_like(floor) / scales]) / actual.size
        )
        return losses, slopes, by_weight, weights

    reference = measures(np.zeros_like(learnt.WEIGHTS))[0]

    def loss(constants):
        losses, slopes, by_weight, weights = measures(constants)
        pull = (by_weight * np.tensordot(1 / reference / 3, slopes, 1)).sum(axis=2)
        return np.mean(losses / reference), features.T @ (weights * (pull - (weights * pull).sum(axis=0))).T

    return loss


def learn_weights(trials: list[Trial]) -> np.ndarray:
    losses, shares = [point_loss(trial) for trial in trials], _shares(trials)

    def objective(flat):
        values, gradients = zip(*(loss(flat.reshape(learnt.WEIGHTS.shape)) for loss in losses))
        return shares @ values + RIDGE * flat @ flat, np.tensordot(shares, gradients, 1).ravel() + 2 * RIDGE * flat

    found = minimize(objective, np.zeros(learnt.WEIGHTS.size), jac=True, method="L-BFGS-B", options={"maxiter": 25})
    return found.x.reshape(learnt.WEIGHTS.shape)


def _shares(trials: list[Trial]) -> np.ndarray:
    counts = np.array([len(trial.group.train) for trial in trials])
    return counts / counts.sum()


def reweighted(trial: Trial) -> limits.Widened:
    weights = (learnt_weights(trial.forecast.features) * trial.suited)[trial.suited.any(axis=1)]
    return replace(trial.forecast, blend=replace(trial.forecast.blend, weights=weights))


def learn_limits(trials: list[Trial]) -> np.ndarray:
    """By the pinball loss of the 80% and 95% limits, in units of the members' spread; then scaled to hold 80%."""
    columns = []
    for trial in trials:
        forecast = reweighted(trial)
        terms = limits.width_terms(forecast.features, forecast.seasons, trial.group.horizon)
        parts = np.broadcast_arrays(trial.group.test, forecast.point, *forecast.sources(), *terms)
        picks = np.random.default_rng(0).integers(trial.group.horizon, size=(len(forecast.point), 3))
        columns.append([np.take_along_axis(part, picks, 1).ravel() for part in parts])
    actual, point, spread, disagreement, *terms = np.concatenate(columns, axis=1)
    scores, probabilities, terms = normal_quantiles(PROBABILITIES)[:, None], PROBABILITIES[:, None], np.array(terms)

    def limits_at(constants):
        scale = np.exp(constants[4:] @ terms) * (spread + constants[0] * disagreement)
        relative = limits.relative_spread(scale, point)
        return np.maximum(point + limits.offsets(scores, scale, relative, constants[1:4]), 0)

    def objective(constants):
        errors = actual - limits_at(constants)
        pinball = np.maximum(probabilities * errors, (probabilities - 1) * errors)
        unit = spread + disagreement + 1e-3 * point + 1e-9
        return np.mean(pinball / np.minimum(probabilities, 1 - probabilities) / unit)

    start = np.r_[0.5, 0.5, 0.0, 0.0, np.zeros(len(terms))]
    bounds = [(0, 3), (0.05, 1.5)] + [(None, None)] * (len(start) - 2)
    constants = minimize(objective, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30}).x
    intercept = np.arange(len(start)) == 4

    def excess_held(shift):
        _, lower, upper, _ = limits_at(constants + shift * intercept)
        return np.mean((lower <= actual) & (actual <= upper)) - 0.8

    print(f"the 80% limits held {excess_held(0) + 0.8:.1%} before their last adjustment")
    return constants + brentq(excess_held, -0.5, 0.5, xtol=1e-4) * intercept


def learn_common(trials: list[Trial]) -> float:
    """The share of common error at which 80% limits for the horizon's total hold as often as they should."""
    misses = {}
    for learnt.COMMON in (0.0, 0.05, 0.1, 0.2, 0.3, 0.5):
        held = []
        for trial in trials:
            lower, upper = np.quantile(reweighted(trial).sample(200, 0).sum(axis=2), [0.1, 0.9], axis=1)
            held.extend((lower <= trial.group.test.sum(axis=1)) & (trial.group.test.sum(axis=1) <= upper))
        misses[learnt.COMMON] = abs(np.mean(held) - 0.8)
        print(f"common {learnt.COMMON}: totals held {np.mean(held):.1%}")
    return min(misses, key=misses.get)


def show(trials: list[Trial]) -> None:
    for trial in trials:
        bounds, actual = reweighted(trial).quantiles(list(PROBABILITIES)), trial.group.test
        held = [np.mean((bounds[i] <= actual) & (actual <= bounds[-1 - i])) for i in (1, 0)]
        loss = point_loss(trial)(learnt.WEIGHTS)[0]
        print(f"{trial.group.name:18} error against equal weights {loss:.3f}; held {held[0]:.1%} and {held[1]:.1%}")


def write() -> None:
    def numbers(values):
        return ", ".join(f"{value:6.3f}" for value in values)

    rows = "".join(f"    [{numbers(row)}],\n" for row in learnt.WEIGHTS)
    Path(learnt.__file__).write_text(
        f'"""{learnt.__doc__}"""\n\nimport numpy as np\n\n# fmt: off\n'
        f"# A row for each feature and a column for each member of an ordinary series: the logarithms of the weights.\n"
        f"WEIGHTS = np.array([\n{rows}])\n"
        f"WIDTH = np.array([{numbers(learnt.WIDTH)}])\nDISAGREEMENT = {learnt.DISAGREEMENT:.3f}\n"
        f"SHAPE = ({numbers(learnt.SHAPE).strip()})  # the tails' weight, the skew, and its rise with relative spread\n"
        f"COMMON = {learnt.COMMON}\n# fmt: on\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    everything = [group for competition in ("M3", "Tourism") for group in groups(competition).values()]
    by_origin = [[Trial.of(group.earlier(round(back * group.horizon))) for group in everything] for back in ORIGINS]
    training = [trial for trials in by_origin[3 if check else 0 :] for trial in trials]
    learnt.WEIGHTS = learn_weights(training)
    constants = learn_limits(training)
    learnt.DISAGREEMENT, learnt.SHAPE, learnt.WIDTH = constants[0], constants[1:4], constants[4:]
    learnt.COMMON = learn_common(by_origin[1])
    show(by_origin[1])
    if not check:
        write()
