"""Constants learnt from backtests inside the training parts of M3 and Tourism, by `python -m benchmarks.tune_auto`."""

import numpy as np

# fmt: off
# A row for each feature and a column for each member of an ordinary series: the logarithms of the weights.
WEIGHTS = np.array([
    [-0.061, -0.051,  0.268,  0.054,  0.040, -0.137, -0.124, -0.066, -0.046,  0.044,  0.127, -0.048],
    [-0.021,  0.068,  0.046,  0.024,  0.040, -0.071, -0.130, -0.065,  0.018,  0.044,  0.127, -0.080],
    [ 0.028, -0.374,  0.246,  0.011, -0.007,  0.085,  0.055, -0.081, -0.031,  0.122,  0.084, -0.138],
    [ 0.042,  0.004, -0.442, -0.302, -0.014, -0.066,  0.100,  0.007,  0.104,  0.276,  0.276,  0.017],
    [-0.069, -0.117,  0.285, -0.012, -0.000, -0.003,  0.035,  0.022, -0.053,  0.006, -0.036, -0.058],
    [-0.114, -0.216,  0.128,  0.088,  0.033,  0.158, -0.009, -0.068,  0.045,  0.100, -0.010, -0.135],
])
WIDTH = np.array([ 0.061, -0.070, -0.046, -0.005,  0.020, -0.026, -0.113,  0.221])
DISAGREEMENT = 0.707
SHAPE = (0.659, -0.049,  1.749)  # the tails' weight, the skew, and its rise with relative spread
COMMON = 0.1
# fmt: on
