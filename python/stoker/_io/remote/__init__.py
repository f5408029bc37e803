"""Remote files, through fsspec."""

from stoker._io.remote.client import DEFAULT_TIMEOUT, Client

__all__ = ["DEFAULT_TIMEOUT", "Client"]
