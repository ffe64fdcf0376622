"""Neural models: NNAR, Hybrid and LSTM."""
