"""TPC-H from Parquet, beside each peer."""
