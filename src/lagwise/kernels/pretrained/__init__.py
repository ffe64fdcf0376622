"""What the pretrained network sees of a series, the effects of regressors, and the network itself."""
