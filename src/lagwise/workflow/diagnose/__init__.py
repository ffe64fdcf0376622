"""The Box-Jenkins walk through one series, with the evidence for each choice."""
