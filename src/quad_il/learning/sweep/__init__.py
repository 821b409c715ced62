"""Many DAgger runs side by side, on local cores or on a Dask cluster."""
