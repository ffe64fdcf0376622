"""Pictures of fuzzy models: their matrices, and a forecast's memberships."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from lagwise.arrays import Floats
from lagwise.models.fuzzy.base import Matrices

_MOST_TICKS = 30
_MOST_NUMBERS = 250


def plot_matrices(matrices: Matrices, title: str) -> Any:
    """Side by side, in a new figure."""
    rows, columns = next(iter(matrices.values()))[0].shape
    size = len(matrices) * min(3.2 + 0.45 * columns, 11), min(2.6 + 0.22 * rows, 10)
    figure, axes = plt.subplots(1, len(matrices), figsize=size, layout="constrained", squeeze=False)
    for ax, (name, (matrix, row_names, column_names)) in zip(axes[0], matrices.items()):
        _heat_map(ax, matrix, row_names, column_names)
        ax.set_title(name, fontsize="medium", parse_math=False)
    figure.suptitle(title)
    return figure


def plot_memberships(memberships: Floats, names: list[str], scale: str, title: str, ax: Any = None) -> Any:
    """Steps run to the right and sets upwards, as on a plot of the forecast."""
    ax = ax or plt.subplots(figsize=(7, 4), layout="constrained")[1]
    _heat_map(ax, memberships.T, names, [str(step + 1) for step in range(len(memberships))])
    ax.invert_yaxis()
    ax.set(xlabel="steps ahead", ylabel=f"sets of {scale}", title=f"Memberships: {title}")
    return ax


def _heat_map(ax: Any, matrix: Floats, row_names: list[str], column_names: list[str]) -> None:
    peak = matrix.max() or 1.0
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=peak, aspect="auto")
    for axis, names in ((ax.yaxis, row_names), (ax.xaxis, column_names)):
        every = -(-len(names) // _MOST_TICKS)
        axis.set_ticks(range(0, len(names), every), names[::every], fontsize="small", parse_math=False)
    if sum(map(len, column_names[:_MOST_TICKS])) > 55:
        ax.tick_params("x", labelrotation=90)
    if matrix.size > _MOST_NUMBERS or max(matrix.shape) > _MOST_TICKS:
        ax.figure.colorbar(image, ax=ax)
        return
    for row, column in np.argwhere(matrix >= 0.005):
        colour = "white" if matrix[row, column] > 0.6 * peak else "black"
        ax.text(column, row, f"{matrix[row, column]:.2f}", ha="center", va="center", color=colour, fontsize="x-small")
