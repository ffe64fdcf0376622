"""How many Fourier terms a season needs."""

import numpy as np

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.numerics.centring import remove_terms
from lagwise.kernels.numerics.selection import penalty
from lagwise.kernels.runtime.compiler import kernel
from lagwise.kernels.series.gaps import fill_gaps


@kernel
def choose_harmonics(values: Floats, offsets: Ints, cycles: Matrix, most: int) -> Ints:
    """For each series and season, the count with the lowest AICc in a regression with AR(1) errors.

    Waves of different frequencies are nearly orthogonal, so each one's gain is its periodogram ordinate.
    """
    counts = np.zeros(cycles.shape, np.int64)
    for i in range(len(cycles)):
        z = fill_gaps(values[offsets[i] : offsets[i + 1]], 1)
        n, squares, product, parameters = len(z) - 1, 0.0, 0.0, 3
        if n < 6 or not remove_terms(z, 2, z):
            continue
        for t in range(n):
            squares, product = squares + z[t] ** 2, product + z[t] * z[t + 1]
        carried, squares = product / squares, 0.0
        for t in range(n):
            z[t] = z[t + 1] - carried * z[t]
            squares += z[t] ** 2
        for j in range(cycles.shape[1]):
            left, least = squares, n * np.log(squares) + penalty(0, float(parameters), float(n))
            for harmonic in range(1, min(most, int(cycles[i, j] / 2)) + 1):
                turn, wave, total = np.exp(2j * np.pi * harmonic / cycles[i, j]), 1.0 + 0j, 0j
                for t in range(n):
                    total, wave = total + z[t] * wave, wave * turn
                left = max(left - (1 if 2 * harmonic == cycles[i, j] else 2) * abs(total) ** 2 / n, 0.01 * left)
                score = n * np.log(left) + penalty(0, float(parameters + 2 * harmonic), float(n))
                if score < least:
                    least, squares, counts[i, j] = score, left, harmonic
            parameters += 2 * counts[i, j]
    return counts
