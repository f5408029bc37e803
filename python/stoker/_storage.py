"""Remote files, for the table reader."""

from stoker._io.remote import DEFAULT_TIMEOUT, Client, is_url

__all__ = ["DEFAULT_TIMEOUT", "Client", "is_url"]
