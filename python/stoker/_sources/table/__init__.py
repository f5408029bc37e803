"""Samples listed in a table: a delimited text, JSON Lines, Parquet or a data frame."""
