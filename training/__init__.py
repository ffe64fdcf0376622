"""Training the network behind `lagwise.Pretrained`: `make train`."""
