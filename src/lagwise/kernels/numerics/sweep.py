"""The sweep operator (Goodnight 1979), which moves one variable at a time into or out of a regression."""

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import inner_loop


@inner_loop
def sweep(table: Floats, size: int, pivot: int) -> None:
    """Sweep the top left corner of a symmetric table of cross-products; a second sweep undoes the first.

    The swept variables then hold minus their inverse, and have a negative diagonal. Their entries in any other column
    are its coefficients on them, and the rest holds the cross-products of the residuals.
    """
    inverse, source = 1.0 / table[pivot, pivot], table[pivot]
    for i in range(size):
        if i != pivot:
            factor, row = source[i] * inverse, table[i]
            for j in range(size):
                row[j] -= factor * source[j]
    for i in range(size):
        table[i, pivot] = table[pivot, i] = source[i] * abs(inverse)
    table[pivot, pivot] = -inverse
