"""Neural autoregression."""
