from __future__ import annotations

import numbers
import re

from stoker._errors import ArgumentError

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def byte_count(size: object, owner: str) -> int:
    """A number of bytes, or a text such as "500MB" or "1.5 GiB"."""
    if isinstance(size, str) and (found := _SIZE.fullmatch(size)):
        power = " kmgt".index((found[2] or " ").lower())
        return int(float(found[1]) * int((1024 if found[3] else 1000) ** power))
    if isinstance(size, bool) or not isinstance(size, numbers.Real) or not 0 <= float(size) < 2**63:
        raise ArgumentError(f"{owner} must be a number of bytes, or like '8GB'; got {size!r}.")
    return int(float(size))
