"""Says in plain words what the engine did for a loader."""

from __future__ import annotations

import linecache
import os

from stoker._recording.account import Account, Site

_MOST_SITES = 8

_STEP_NAMES = {
    "crop": "crop",
    "pad": "padding",
    "orient": "flip or quarter turn",
    "resize": "resize",
    "warp": "nearest or OpenCV warp",
    "pillow_warp": "Pillow warp",
    "torch_warp": "warp of a tensor",
    "displace": "distortion",
    "lookup": "change of values, such as ToTensor and Normalize",
    "convert": "conversion of floats",
    "fill": "erasing",
    "paste": "erasing with noise",
    "gray_blend": "saturation, contrast or grey",
    "saturate": "saturation",
    "turn_hue": "hue",
    "torch_hue": "hue",
    "torch_autocontrast": "autocontrast",
    "torch_v2_autocontrast": "autocontrast",
    "permute": "change of the channels' order",
    "color_space": "change in HSV",
    "clahe": "CLAHE",
    "convolve": "blur or other convolution",
    "box_blur": "Pillow blur",
}


def explain(name: str, account: Account) -> str:
    lines = [f"The DataLoader over {name}:"]
    if account.batches == 0:
        lines += [] if account.notes else ["  It has made no batch yet."]
    elif not (account.files or account.steps or account.images or account.fallbacks):
        lines.append(
            "  Nothing ran natively. The data set's code did no image work that the engine knows, "
            "so it ran as written."
        )
    else:
        lines += _native_work(account) + _python_work(account)
        if account.rested_batches:
            lines.append(
                f"  {account.rested_batches:,} more batches ran as written, because there was too "
                "little work on images for the engine to gain."
            )
    if account.other_files:
        lines.append(
            f"  Pillow itself decoded {account.other_files:,} JPEG files that are CMYK, "
            "cut short or otherwise unusual."
        )
    return "\n".join(lines + [f"  {note}" for note in sorted(account.notes)])


def _native_work(account: Account) -> list[str]:
    counts = [("JPEG decoding", account.files)] * (account.files > 0)
    counts += [(_STEP_NAMES.get(step, step), count) for step, count in account.steps.most_common()]
    counts += [("writing straight into the batch", account.images)] * (account.images > 0)
    rows = [f"    {count:>11,}  {name}" for name, count in counts]
    return [f"  Ran natively in {account.batches:,} batches, by number of images:", *rows]


def _python_work(account: Account) -> list[str]:
    each = f"{1000 * account.seconds / account.batches:.1f} ms of CPU time a batch"
    if not account.fallbacks:
        return [f"  No line needed real pixels in Python. The data set's own code took {each}."]
    lines = [f"  The data set's code took {each}. These lines needed real pixels in Python:"]
    costs = account.fallback_seconds
    sites = sorted(account.fallbacks, key=lambda site: -costs.get(site, 0.0))
    for site in sites[:_MOST_SITES]:
        count, seconds = account.fallbacks[site], costs.get(site, 0.0)
        lines += [
            f"    {_place(site)}",
            f"      {count:,} times, at {1000 * seconds / count:.2f} ms each with the work that "
            f"followed: {min(seconds / max(account.seconds, 1e-9), 1):.0%} of that time",
        ]
    return lines + [f"    and {len(sites) - _MOST_SITES} more"] * (len(sites) > _MOST_SITES)


def _place(site: Site) -> str:
    if not site.path:
        return site.cause or "collation"
    code = linecache.getline(site.path, site.line).strip()
    path = site.path.rpartition("-packages" + os.sep)[2].removeprefix(os.getcwd() + os.sep)
    return f"{path}:{site.line}" + f": {code}" * bool(code) + f" ({site.cause})" * bool(site.cause)
