"""Tables that are never held whole: streamed from Parquet, or spread over a cluster."""
