"""The algebra of a fitted ARIMA: roots, weights, autocorrelations and the equation as text."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from lagwise.arrays import Floats


@dataclass(frozen=True)
class Polynomials:
    """Each factor's coefficients of B^0, B^1, ...; the seasonal ones are in B^season."""

    factors: dict[str, Floats]  # ar, ma, sar and sma
    d: int
    D: int
    season: int

    @classmethod
    def of(cls, params: dict[str, float], order: tuple[int, ...], seasonal: tuple[int, ...], season: int) -> Self:
        counts = {"ar": order[0], "ma": order[2], "sar": seasonal[0], "sma": seasonal[2]}
        factors = {
            name: np.array([1.0, *((1 if "ma" in name else -1) * params[f"{name}{j + 1}"] for j in range(count))])
            for name, count in counts.items()
        }
        return cls(factors, order[1], seasonal[1], season)

    def _spaced(self, factor: Floats) -> Floats:
        spaced = np.zeros((len(factor) - 1) * self.season + 1)
        spaced[:: self.season] = factor
        return spaced

    def product(self, side: str) -> Floats:
        return np.convolve(self.factors[side], self._spaced(self.factors[f"s{side}"]))

    def integrated(self) -> Floats:
        step = np.array([1.0, -1.0])
        return reduce(np.convolve, [step] * self.d + [self._spaced(step)] * self.D, self.product("ar"))

    def roots(self, side: str) -> np.ndarray:
        """Factor by factor, which stays accurate for long seasons."""
        short, long = (np.roots(self.factors[name][::-1]).astype(complex) for name in (side, f"s{side}"))
        turns = np.exp(2j * np.pi * np.arange(self.season) / self.season)
        return np.concatenate([short, np.outer(long ** (1 / self.season), turns).ravel()])

    def psi(self, lags: int) -> Floats:
        return _quotient(self.product("ma"), self.integrated(), lags)

    def pi(self, lags: int) -> Floats:
        return _quotient(self.integrated(), self.product("ma"), lags)

    def acf(self, lags: int) -> Floats:
        """Solve the first Yule-Walker equations, then continue them (Brockwell and Davis, section 3.3)."""
        ar, ma = self.product("ar"), self.product("ma")
        size = max(len(ar), len(ma))
        system, forcing = np.zeros((size, size)), np.zeros(size)
        for lag in np.flatnonzero(ar):
            system[np.arange(size), np.abs(np.arange(size) - lag)] += ar[lag]
        forcing[: len(ma)] = np.correlate(ma, _quotient(ma, ar, len(ma) - 1), "full")[len(ma) - 1 :]
        first = np.linalg.solve(system, forcing)
        return _quotient(np.convolve(first, ar)[:size], ar, lags) / first[0]


def _quotient(numerator: Floats, denominator: Floats, lags: int) -> Floats:
    terms, recursion = np.zeros(lags + len(numerator)), denominator[1:]
    terms[: len(numerator)] = numerator
    for j in range(1, lags + 1):
        reach = min(j, len(recursion))
        terms[j] -= recursion[:reach] @ terms[j - reach : j][::-1]
    return terms[: lags + 1]


def constant(polynomials: Polynomials, params: dict[str, float]) -> float:
    """With both a mean and a drift, the intercept of the equation's line in t."""
    ar, drift = polynomials.product("ar"), params.get("drift", 0.0)
    if polynomials.d + polynomials.D:
        return float(ar.sum() * drift * (polynomials.season if polynomials.D else 1))
    return float(ar.sum() * params.get("mean", 0.0) - drift * (ar @ np.arange(len(ar))))


def _signed(value: float, symbol: str) -> str:
    return f" {'-' if value < 0 else '+'} {abs(value):.4g}{' ' * bool(symbol)}{symbol}"


def written_out(polynomials: Polynomials, params: dict[str, float], regressors: list[str]) -> str:
    """The equation in backshift form, with the constant beside the mean or drift that implies it."""

    def power(lag: int) -> str:
        return "B" if lag == 1 else f"B^{lag}"

    def bracket(name: str) -> str:
        stride = polynomials.season if name.startswith("s") else 1
        terms = [_signed(c, power(j * stride)) for j, c in enumerate(polynomials.factors[name]) if j and c]
        return f"(1{''.join(terms)})" if terms else ""

    def differences(lag: int, times: int) -> str:
        return f"(1 - {power(lag)})" * bool(times) + f"^{times}" * (times > 1)

    left = (
        bracket("ar") + bracket("sar") + differences(1, polynomials.d) + differences(polynomials.season, polynomials.D)
    )
    right = f"{bracket('ma')}{bracket('sma')} e[t]".lstrip()
    implied = [f"the {name} {params[name]:.6g}" for name in ("mean", "drift") if name in params]
    c = constant(polynomials, params)
    if "drift" in params and not polynomials.d + polynomials.D:
        right = f"{c:.4g}{_signed(polynomials.product('ar').sum() * params['drift'], 't')} + {right}"
    elif implied:
        right = f"{c:.4g} + {right}"
    lines = [f"{left} {'u' if regressors else 'y'}[t] = {right}".lstrip()]
    if regressors:
        lines.insert(0, "y[t] = u[t]" + "".join(_signed(params[name], f"{name}[t]") for name in regressors))
    if implied:
        lines.append(f"The constant {c:.6g} follows from {' and '.join(implied)}.")
    return "\n".join(lines)
