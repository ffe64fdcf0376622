"""Constants learnt from backtests inside the training parts of M3 and Tourism, by `python -m benchmarks.tune_auto`."""

import numpy as np

# fmt: off
# A row for each feature and a column for each member of an ordinary series: the logarithms of the weights.
WEIGHTS = np.array([
    [-0.055, -0.050,  0.279,  0.053,  0.028, -0.145, -0.130, -0.064, -0.054,  0.052,  0.126, -0.040],
    [-0.008,  0.069,  0.045,  0.016,  0.028, -0.065, -0.136, -0.060,  0.014,  0.052,  0.126, -0.081],
    [ 0.030, -0.375,  0.244,  0.011,  0.003,  0.089,  0.059, -0.089, -0.029,  0.114,  0.080, -0.138],
    [ 0.056,  0.001, -0.458, -0.290, -0.036, -0.073,  0.096,  0.003,  0.096,  0.303,  0.268,  0.033],
    [-0.068, -0.114,  0.295, -0.007, -0.001, -0.009,  0.030,  0.019, -0.059,  0.005, -0.024, -0.067],
    [-0.118, -0.221,  0.126,  0.094,  0.037,  0.163, -0.020, -0.060,  0.036,  0.107, -0.019, -0.127],
])
WIDTH = np.array([ 0.063, -0.086, -0.049,  0.000,  0.023, -0.028, -0.115,  0.221])
DISAGREEMENT = 0.779
SHAPE = (0.658, -0.053,  1.797)  # the tails' weight, the skew, and its rise with relative spread
COMMON = 0.1
# fmt: on
