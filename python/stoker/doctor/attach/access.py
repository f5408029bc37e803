"""Checks that a process can be sampled, and says what to do where it cannot."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

import psutil

from stoker._errors import NotFoundError, UsageError

_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io")


def refusal(pid: int, is_own: bool, yama: int, in_container: bool) -> str:
    """Explains the system's refusal. `yama` is Linux's `ptrace_scope` setting."""
    as_root = f'run `sudo env "PATH=$PATH" stoker doctor --pid {pid}`'
    if yama == 3:
        ways = ["Attaching is switched off until a reboot (kernel.yama.ptrace_scope is 3)."]
    elif not is_own:
        ways = [f"It belongs to another user: run the doctor as that user, or {as_root}."]
    elif yama:
        ways = [
            f"kernel.yama.ptrace_scope is {yama}: {as_root}, or ask an administrator for"
            " `sysctl kernel.yama.ptrace_scope=0`."
        ]
    else:
        ways = [f"To get the permission, {as_root}."]
    if in_container and yama != 3:
        ways.append(
            "A container needs the SYS_PTRACE capability: `docker run --cap-add SYS_PTRACE`, or"
            " `securityContext.capabilities.add` in Kubernetes."
        )
    ways.append(
        "Starting the job under the doctor needs no permission: `stoker doctor -- COMMAND`."
    )
    return "\n  ".join([f"the system does not allow reading process {pid}.", *ways])


def _may_read(pid: int) -> bool:
    if sys.platform == "darwin":
        return os.geteuid() == 0
    try:  # opening this takes the same permission as py-spy's reads
        Path(f"/proc/{pid}/mem").open("rb").close()
    except PermissionError:
        return False
    return True


def find_process(pid: int) -> psutil.Process:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            raise psutil.NoSuchProcess(pid)
        if _may_read(pid):
            return process
        is_own = process.uids().real == os.getuid()
    except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError, OverflowError):
        raise NotFoundError(
            f"there is no running process {pid} on this machine. `pgrep -af python` lists them."
        ) from None
    yama = 0
    with contextlib.suppress(OSError, ValueError):
        yama = int(_YAMA.read_text())
    raise UsageError(refusal(pid, is_own, yama, any(map(os.path.exists, _CONTAINER_MARKS))))
