"""Lag polynomials in lanes. Row j of a polynomial multiplies B^j; a factor's row j is c in 1 - c B^(j+1)."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import inner_loop
from lagwise.kernels.runtime.lanes import Lanes, absolute, any_above, load, splat, store, where_positive


@inner_loop
def fill(rows: Floats, start: int, stop: int, value: float) -> None:
    for j in range(start, stop):
        store(rows, j, value)


@inner_loop
def copy(source: Floats, first: int, target: Floats, start: int, count: int) -> None:
    for j in range(count):
        store(target, start + j, load(source, first + j))


@inner_loop
def reflect(factor: Floats, k: int, partial: Lanes, scale: Lanes) -> None:
    """One Durbin-Levinson step on the first k coefficients."""
    if any_above(absolute(partial), 0.0):
        for j in range((k + 1) // 2):
            near, far = load(factor, j), load(factor, k - 1 - j)
            store(factor, j, (near - partial * far) * scale)
            store(factor, k - 1 - j, (far - partial * near) * scale)


@inner_loop
def from_partials(factor: Floats, count: int) -> None:
    """Partial autocorrelations to coefficients, in place. Those in (-1, 1) give roots outside the unit circle."""
    for k in range(1, count):
        reflect(factor, k, load(factor, k), splat(1.0))


@inner_loop
def to_partials(factor: Floats, count: int) -> Lanes:
    """The inverse of `from_partials`. Returns the autoregression's variance, which is NaN if it is not stationary."""
    variance = splat(1.0)
    for k in range(count - 1, -1, -1):
        partial = load(factor, k)
        rest = 1.0 - partial * partial
        scale = where_positive(rest, 1.0 / rest, np.nan)
        variance *= scale
        reflect(factor, k, 0.0 - partial, scale)
    return variance


@inner_loop
def multiply(polynomial: Floats, degree: int, factor: Floats, count: int, stride: int) -> int:
    """Multiply in place by a factor in B^stride, and return the new degree."""
    fill(polynomial, degree + 1, degree + count * stride + 1, 0.0)
    for j in range(degree, -1, -1):
        for k in range(count):
            lag = j + (k + 1) * stride
            store(polynomial, lag, load(polynomial, lag) - load(factor, k) * load(polynomial, j))
    return degree + count * stride


@inner_loop
def nonzero_lags(polynomial: Floats, degree: int, lags: Ints) -> int:
    """List the lags that matter, since a seasonal product is mostly zeros. Returns their number."""
    count = 0
    for lag in range(1, degree + 1):
        if any_above(absolute(load(polynomial, lag)), 0.0):
            lags[count] = lag
            count += 1
    return count


@inner_loop
def divide(sequence: Floats, start: int, stop: int, polynomial: Floats, lags: Ints) -> None:
    """Filter rows start to stop by 1 / polynomial. On rows of zeros, this continues the recursion."""
    for j in range(start, stop):
        total = load(sequence, j)
        for i in range(len(lags)):
            if lags[i] <= j:
                total -= load(polynomial, lags[i]) * load(sequence, j - lags[i])
        store(sequence, j, total)


@inner_loop
def arma_autocovariances(
    ar: Floats, ar_degree: int, ma: Floats, ma_degree: int, lags: Ints, pure: Floats, scratch: Floats, out: Floats
) -> None:
    """Fill `out` with the autocovariances at unit noise: those of the AR part, convolved with those of the MA part."""
    for j in range(ar_degree):
        store(scratch, j, 0.0 - load(ar, j + 1))
    store(pure, 0, to_partials(scratch, ar_degree))
    for k in range(ar_degree):
        reflect(scratch, k, load(scratch, k), splat(1.0))
        total = splat(0.0)
        for j in range(k + 1):
            total += load(scratch, j) * load(pure, k - j)
        store(pure, k + 1, total)
    fill(pure, ar_degree + 1, len(out) + ma_degree, 0.0)
    divide(pure, ar_degree + 1, len(out) + ma_degree, ar, lags[: nonzero_lags(ar, ar_degree, lags)])

    copy(ma, 0, scratch, 0, ma_degree + 1)
    for i in range(nonzero_lags(ma, ma_degree, lags)):
        for k in range(ma_degree + 1 - lags[i]):
            store(scratch, k, load(scratch, k) + load(ma, lags[i]) * load(ma, lags[i] + k))
    terms = nonzero_lags(scratch, ma_degree, lags)
    for k in range(len(out)):
        total = load(scratch, 0) * load(pure, k)
        for i in range(terms):
            total += load(scratch, lags[i]) * (load(pure, k + lags[i]) + load(pure, abs(k - lags[i])))
        store(out, k, total)
