"""Counting microseconds, days and months from the start of 1970."""

import numpy as np

from lagwise.arrays import Ints

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
WEEK = 7 * DAY
THURSDAY = 3  # the weekday of 1970-01-01, with Monday as 0


def months_of(days: Ints) -> Ints:
    return days.view("M8[D]").astype("M8[M]").view(np.int64)


def first_days(months: Ints) -> Ints:
    return months.view("M8[M]").astype("M8[D]").view(np.int64)
