"""A small pretrained network that weighs plain forecasts."""
