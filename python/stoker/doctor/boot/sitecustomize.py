"""Starts the probe in each Python process under `stoker doctor`, which puts this on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys
import types

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_probe() -> None:
    # Loaded without its parents: importing stoker would load NumPy before the script has set
    # OMP_NUM_THREADS, and the script's environment need not have stoker at all.
    name = "stoker.doctor.probe"
    path = os.path.join(os.path.dirname(_HERE), "probe", "__init__.py")
    spec = importlib.util.spec_from_file_location(name, path)
    if spec and spec.loader:
        sys.modules[name] = probe = importlib.util.module_from_spec(spec)
        sys.modules["stoker"] = types.ModuleType("stoker")  # relative imports look this up
        try:
            spec.loader.exec_module(probe)
        finally:
            del sys.modules["stoker"]
        probe.start_from_environment()


def _run_shadowed_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info[:2] >= (3, 10):  # noqa: UP036 (the script may start any interpreter)
    _start_probe()
_run_shadowed_sitecustomize()
