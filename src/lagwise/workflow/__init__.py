"""Work on whole panels: forecast, backtest, diagnose, update, store."""
