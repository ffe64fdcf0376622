"""Carrying a table in pieces to where its series are read: on this machine, or on a Dask or Spark cluster."""
