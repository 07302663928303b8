"""Dask and Spark over the synthesis core."""
