"""The default model: a combination that suits each series, with calibrated limits."""
