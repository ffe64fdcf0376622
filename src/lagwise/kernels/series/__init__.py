"""Steps on one series that several families share: gaps, seasons, decompositions and tests."""
