import subprocess
import sys

SLOW = {"PIL", "asyncio", "fsspec", "psutil", "pyarrow", "rich", "typer", "webencodings"}


def test_importing_stoker_loads_none_of_the_slow_libraries():
    script = "import stoker, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "stoker._core" in loaded
    assert SLOW.intersection(loaded) == set()
