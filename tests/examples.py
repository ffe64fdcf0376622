"""Specs for the contract test, beyond each model with its defaults. A model with required settings needs one here."""

SPECS = [
    "ARIMA((1, 1, 1), (0, 1, 1), 12)",
    "ARIMA((1, 0, 0), drift=True, method='css')",
    "AutoARIMA(average=3)",
    "AutoETS(regularize=False)",
    "ETS('MAdM')",
    "ETS('AMM')",
    "BoxCox(AutoETS(), bias_adjust=True)",
    "Log(ARIMA((0, 1, 1)))",
]
