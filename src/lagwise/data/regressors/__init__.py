"""Regressors from the calendar: holidays, events and Fourier terms."""
