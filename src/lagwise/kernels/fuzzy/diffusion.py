"""Normal information diffusion, after Xue, Li and Fu.

A pair has a variable for each input and then the target. A row holds the factor on h; each variable's lowest node,
step and h; log Q; and log R. The matrices are held as logarithms because a small h underflows.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.fuzzy.sets import FEWEST_PAIRS, TIE, centre_of_gravity, locate, span
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

NEARNESS, AVERAGE_DISTANCE, MISE, CROSS_VALIDATED, GIVEN = range(5)
FACTOR, GRIDS = range(2)
LOW, STEP, H, GRID_FIELDS = range(4)  # from GRIDS on, each a block with a number for every variable
HIGH = STEP  # its place in `Diffusion.given`
FACTORS = (2.0, 1.4, 1.0, 0.7, 0.5, 0.35, 0.25)
_NEARNESS = (1.6987, 1.4456, 1.4456, 1.4230, 1.4230, 1.4208)  # for 5 or fewer pairs, up to 10 or more
_AVERAGE_DISTANCE = (0.8146, 0.5690, 0.4560, 0.3860, 0.3362, 0.2986)
_NEGLIGIBLE = -37.0  # the logarithm of a term that cannot change a sum of 1


class Diffusion(NamedTuple):
    columns: Ints  # each variable's series
    lags: Ints  # and its lag, 0 for the target
    nodes: int
    cells: int  # of Q
    rule: int
    by_row: bool
    given: Matrix  # (series, 3): the lowest node, the highest, and h; NaN where left to the data


@inner_loop
def grid_place(field: int, variable: int, variables: int) -> int:
    return GRIDS + field * variables + variable


@inner_loop
def first_cell(variables: int) -> int:
    """Where log Q starts."""
    return GRIDS + GRID_FIELDS * variables


@subroutine
def learn_diffusion(diffusion: Diffusion, candidate: int, z: Floats, row: Floats) -> int:
    variables = diffusion.lags.size
    pairs, count = np.empty((z.shape[0] + 1, variables)), 0
    for t in range(z.shape[0]):
        count += _gather(diffusion, z, t, variables, pairs[count])
    if count >= FEWEST_PAIRS:
        terms = np.empty(diffusion.cells + diffusion.nodes)
        cross_validate = diffusion.rule == CROSS_VALIDATED and count >= 4
        row[FACTOR] = _best_factor(diffusion, pairs[:count], row, terms) if cross_validate else 1.0
        _relate(diffusion, pairs[:count], row, terms)
    return count


@inner_loop
def _gather(diffusion: Diffusion, z: Floats, t: int, variables: int, pair: Floats) -> bool:
    """Copy the first variables of the pair for period t, and say whether all are known."""
    for g in range(variables):
        if t < diffusion.lags[g] or math.isnan(z[t - diffusion.lags[g], diffusion.columns[g]]):
            return False
        pair[g] = z[t - diffusion.lags[g], diffusion.columns[g]]
    return True


@subroutine
def _best_factor(diffusion: Diffusion, pairs: Floats, row: Floats, terms: Floats) -> float:
    """The factor with the least leave-one-out absolute error; the larger of equals."""
    last, target = pairs.shape[0] - 1, pairs.shape[1] - 1
    grades, best, least = np.empty(diffusion.nodes), 1.0, math.inf
    for factor in FACTORS:
        row[FACTOR], error = factor, 0.0
        for i in range(last + 1):
            _swap(pairs, i, last)
            _relate(diffusion, pairs[:last], row, terms)
            error += abs(pairs[last, target] - _conclude(diffusion, row, pairs[last], grades))
            _swap(pairs, i, last)
            if error > least:
                break
        if error < least * (1.0 - TIE):
            best, least = factor, error
    return best


@inner_loop
def _swap(pairs: Floats, i: int, j: int) -> None:
    for g in range(pairs.shape[1]):
        pairs[i, g], pairs[j, g] = pairs[j, g], pairs[i, g]


@inner_loop
def _coefficient(rule: int, pairs: Floats, g: int, low: float, extent: float) -> float:
    n = pairs.shape[0]
    entry = min(max(n, 5), 10) - 5
    if rule == AVERAGE_DISTANCE:
        return extent * (_AVERAGE_DISTANCE[entry] if n <= 10 else 2.6851 / (n - 1))
    if rule != MISE:
        return extent * _NEARNESS[entry] / (n - 1)
    mean, squares = 0.0, 0.0
    for i in range(n):
        mean += (pairs[i, g] - low) / extent / n
    for i in range(n):
        squares += ((pairs[i, g] - low) / extent - mean) ** 2
    return 1.06 * extent * math.sqrt(squares / (n - 1)) * n**-0.2


@inner_loop
def _set_grids(diffusion: Diffusion, pairs: Floats, row: Floats) -> None:
    """A constant variable gets a step and an h of 0."""
    variables = pairs.shape[1]
    for g in range(variables):
        low, extent = span(pairs, g)
        series, h = diffusion.columns[g], 0.0
        if extent > 0.0:
            h = diffusion.given[series, H]
            if diffusion.rule != GIVEN:
                h = row[FACTOR] * _coefficient(diffusion.rule, pairs, g, low, extent)
            if not math.isnan(diffusion.given[series, LOW]):
                low, extent = diffusion.given[series, LOW], diffusion.given[series, HIGH] - diffusion.given[series, LOW]
        row[grid_place(LOW, g, variables)] = low
        row[grid_place(STEP, g, variables)] = extent / (diffusion.nodes - 1)
        row[grid_place(H, g, variables)] = h


@inner_loop
def _spread(diffusion: Diffusion, row: Floats, pairs: Floats, i: int, terms: Floats) -> None:
    """terms[cell] = log prod_g K(pairs[i, g], node of g in the cell, h_g). The entries after the cells are scratch."""
    variables, m, cells = pairs.shape[1], diffusion.nodes, diffusion.cells
    terms[0], filled = 0.0, 1
    for g in range(variables):
        offset = pairs[i, g] - row[grid_place(LOW, g, variables)]
        step, h = row[grid_place(STEP, g, variables)], row[grid_place(H, g, variables)]
        for j in range(m):
            terms[cells + j] = -0.5 * min(abs(offset - j * step) / h, 1e100) ** 2 if step > 0.0 else 0.0
        for cell in range(filled - 1, -1, -1):
            so_far = terms[cell]
            for j in range(m):
                terms[cell * m + j] = so_far + terms[cells + j]
        filled *= m


@inner_loop
def _relate(diffusion: Diffusion, pairs: Floats, row: Floats, terms: Floats) -> None:
    """Fill in the grids, log Q and log R. Until the end, Q's place holds each cell's largest term and R's the sum."""
    _set_grids(diffusion, pairs, row)
    m, cells = diffusion.nodes, diffusion.cells
    q = first_cell(pairs.shape[1])
    r = q + cells
    for cell in range(cells):
        row[q + cell], row[r + cell] = -math.inf, 0.0
    for i in range(pairs.shape[0]):
        _spread(diffusion, row, pairs, i, terms)
        for cell in range(cells):
            above = terms[cell] - row[q + cell]
            if above > 0.0:
                row[r + cell] = 1.0 + (row[r + cell] * math.exp(-above) if -above > _NEGLIGIBLE else 0.0)
                row[q + cell] = terms[cell]
            elif above > _NEGLIGIBLE:
                row[r + cell] += math.exp(above)
    for cell in range(cells):
        row[q + cell] += math.log(row[r + cell])
    lines, apart, length, stride = (cells // m, m, m, 1) if diffusion.by_row else (m, 1, cells // m, m)
    for line in range(lines):
        peak = -math.inf
        for j in range(length):
            peak = max(peak, row[q + line * apart + j * stride])
        for j in range(length):
            row[r + line * apart + j * stride] = row[q + line * apart + j * stride] - peak


@inner_loop
def _conclude(diffusion: Diffusion, row: Floats, inputs: Floats, grades: Floats) -> float:
    """B[k] = max_J P[J] R[J, k] over the corners J of the box round the inputs; then its centre of gravity."""
    variables, m = diffusion.lags.size, diffusion.nodes
    relation = first_cell(variables) + diffusion.cells
    for k in range(m):
        grades[k] = -math.inf
    for corner in range(1 << (variables - 1)):
        cell, weight = 0, 1.0
        for g in range(variables - 1):
            low, step = row[grid_place(LOW, g, variables)], row[grid_place(STEP, g, variables)]
            node, share = locate(inputs[g], low, step, m)
            upper = corner >> g & 1
            cell, weight = cell * m + node + upper, weight * (share if upper else 1.0 - share)
        if weight > 0.0:
            log_weight = math.log(weight)
            for k in range(m):
                grades[k] = max(grades[k], log_weight + row[relation + cell * m + k])
    peak = -math.inf
    for k in range(m):
        peak = max(peak, grades[k])
    for k in range(m):
        grades[k] = math.exp(grades[k] - peak)
    target = variables - 1
    return centre_of_gravity(grades, row[grid_place(LOW, target, variables)], row[grid_place(STEP, target, variables)])


@inner_loop
def infer_diffusion(diffusion: Diffusion, row: Floats, z: Floats, t: int, grades: Floats, memo: Floats) -> float:
    known = _gather(diffusion, z, t, diffusion.lags.size - 1, memo)
    return _conclude(diffusion, row, memo, grades) if known else math.nan
