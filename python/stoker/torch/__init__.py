"""A DataLoader that makes a PyTorch script's own image code several times cheaper."""

from stoker.torch._loader import DataLoader

DataLoader.__module__ = __name__

__all__ = ["DataLoader"]
