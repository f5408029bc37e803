"""The pipeline: an immutable value that holds a source, an order and the work on each sample."""

from stoker._pipeline.steps import Pipeline

__all__ = ["Pipeline"]

Pipeline.__module__ = "stoker"  # pickles then name the public class, which never moves
