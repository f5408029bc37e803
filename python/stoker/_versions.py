"""The oldest releases of other libraries that stoker works with. docs/install.md lists them."""

from __future__ import annotations

import re
import sys

from stoker._errors import UsageError

MINIMUM_VERSIONS = {
    "accelerate": "1.0",
    "jax": "0.5.1",
    "keras": "2.15",
    "lightning": "2.2",
    "pytorch_lightning": "2.2",
    "tensorflow": "2.15",
    "tf_keras": "2.15",
    "torch": "2.3",
    "typer": "0.16",
    "wandb": "0.19.10",
}


def check_version(module: str) -> None:
    """Refuses an imported library that is too old, as some would fail without saying why."""
    found = getattr(sys.modules.get(module), "__version__", None)
    needed = MINIMUM_VERSIONS.get(module)
    if found and needed and _numbers(str(found)) < _numbers(needed):
        raise UsageError(
            f"stoker needs {module} {needed} or later, and this is {found}. Upgrade it with "
            f"`pip install '{module}>={needed}'`."
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
