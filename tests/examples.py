"""Specs for the contract test, beyond each model with its defaults. A model with required settings needs one here."""

SPECS = [
    "Combination([Naive(), Theta(), AutoETS()], 'median')",
    "Combination([AutoARIMA(), AutoETS()], weights=[1, 2])",
    "HoltWinters(12, 'multiplicative', damped=True, loss='absolute')",
    "Theta(method='dynamic', shrink_season=True)",
    "ARIMA((1, 1, 1), (0, 1, 1), 12)",
    "ARIMA((1, 0, 0), drift=True, method='css')",
    "AutoARIMA(average=3)",
    "AutoETS(regularize=False)",
    "ETS('MAdM')",
    "ETS('AMM')",
    "BoxCox(AutoETS(), bias_adjust=True)",
    "Log(ARIMA((0, 1, 1)))",
]
