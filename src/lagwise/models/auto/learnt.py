"""Constants learnt from backtests inside the training parts of M3 and Tourism, by `python -m benchmarks.tune_auto`."""

import numpy as np

# fmt: off
# A row for each feature and a column for each member of an ordinary series: the logarithms of the weights.
WEIGHTS = np.array([
    [-0.059, -0.053,  0.269,  0.045,  0.026, -0.135, -0.127, -0.059, -0.046,  0.052,  0.125, -0.039],
    [-0.009,  0.066,  0.045,  0.018,  0.026, -0.065, -0.136, -0.060,  0.015,  0.052,  0.125, -0.078],
    [ 0.022, -0.369,  0.248,  0.011,  0.004,  0.092,  0.056, -0.094, -0.026,  0.120,  0.082, -0.146],
    [ 0.054, -0.009, -0.460, -0.283, -0.037, -0.068,  0.095,  0.007,  0.099,  0.298,  0.270,  0.033],
    [-0.071, -0.115,  0.292, -0.019,  0.001,  0.001,  0.030,  0.022, -0.055,  0.006, -0.028, -0.065],
    [-0.112, -0.223,  0.135,  0.080,  0.033,  0.163, -0.019, -0.061,  0.038,  0.109, -0.013, -0.130],
])
WIDTH = np.array([ 0.061, -0.082, -0.048,  0.005,  0.019, -0.032, -0.118,  0.225])
DISAGREEMENT = 0.770
SHAPE = (0.664, -0.051,  1.782)  # the tails' weight, the skew, and its rise with relative spread
COMMON = 0.1
# fmt: on
