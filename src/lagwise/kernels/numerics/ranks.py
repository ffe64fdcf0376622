"""Order statistics without sorting."""

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import inner_loop


@inner_loop
def select(values: Floats, count: int, rank: int) -> float:
    """Hoare's quickselect. It reorders the first `count` values, so that those before `rank` are the smaller."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)
    return values[rank]
