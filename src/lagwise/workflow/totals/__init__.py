"""Totals across series and across time: the hierarchy, reconciling, and periods."""
