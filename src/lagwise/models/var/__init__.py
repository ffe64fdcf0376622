"""Vector autoregression."""
