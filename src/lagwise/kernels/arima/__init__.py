"""ARIMA: the filter, estimation, and the search for orders."""
