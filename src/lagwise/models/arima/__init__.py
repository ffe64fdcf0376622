"""ARIMA: fixed orders, the automatic search, and the analysis of a fit."""
