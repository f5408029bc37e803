"""The functions that open data as a pipeline."""
