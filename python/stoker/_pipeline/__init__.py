"""The pipeline as an immutable value: its steps, its ops, and its saved and printed forms."""

from stoker._pipeline.steps import Steps

__all__ = ["Steps"]
