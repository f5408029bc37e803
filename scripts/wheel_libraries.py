#!/usr/bin/env python3
"""Installs what a wheel bundles, from conda-forge: wheel_libraries.py FOLDER [MORE_PACKAGE...]

The libraries' licence texts go into FOLDER/licenses, for the build to put into the wheel. The
FFmpeg releases that the video modules link against, and that no wheel bundles, go into
FOLDER/ffmpeg. The folder is made anew when the list of packages changes.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[1] / "requirements" / "wheel.conda"
BUNDLED = (
    "fmt", "lerc", "libdeflate", "libexpat", "libhwy", "libjpeg-turbo", "liblzma", "libtiff",
    "libutf8proc", "libwebp-base", "nlohmann_json", "xxhash", "zlib", "zstd",
)  # fmt: skip
# The module for 6 is built against 6.0, since 6.1's headers offer it members that 6.0 lacks.
FFMPEG_RELEASES = ("5.1", "6.0", "7.1", "8.0", "9.0")


def install(folder: Path, packages: list[str], *options: str) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("A wheel's libraries come from conda-forge: put micromamba or conda on PATH.")
    print(f"Installing from conda-forge into {folder}: {' '.join(packages)}", flush=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    command = [conda, "create", "-y", "-q", "-p", folder, *channel, *options, *packages]
    subprocess.run(command, check=True)


def collect_licences(folder: Path) -> None:
    for name in BUNDLED:
        (record,) = folder.glob(f"conda-meta/{name}-[0-9]*.json")
        package = Path(json.loads(record.read_text())["extracted_package_dir"])
        shutil.copytree(package / "info" / "licenses", folder / "licenses" / name)


def relax_highways_libgcc_version(folder: Path) -> None:
    """Highway asks GCC 12's libgcc for a conversion that only its printing of half floats uses.

    stoker prints none, and that request alone would keep the wheel from loading on older systems.
    """
    import lief

    path = (folder / "lib" / "libhwy.so").resolve()
    library = lief.ELF.parse(path)
    conversion = library.get_dynamic_symbol("__extendhfdf2")
    if conversion is None:
        return
    version = conversion.symbol_version.symbol_version_auxiliary.name
    conversion.binding = lief.ELF.Symbol.BINDING.WEAK
    conversion.symbol_version.as_global()
    library.find_version_requirement("libgcc_s.so.1").remove_aux_requirement(version)
    path.unlink()  # it is a hard link into conda's cache
    library.write(path)


def main(folder: Path, more: list[str]) -> None:
    lines = REQUIREMENTS.read_text().splitlines()
    packages = [line for line in lines if not line.startswith("#")] + more
    receipt = folder / "stoker-packages"
    ffmpegs = {release: f"ffmpeg={release}.*=lgpl_*" for release in FFMPEG_RELEASES}
    wanted = [*packages, *ffmpegs.values()]
    if receipt.exists() and receipt.read_text().split() == wanted:
        return
    if (folder / "conda-meta").exists():
        shutil.rmtree(folder)
    install(folder, packages)
    for release, package in ffmpegs.items():
        install(folder / "ffmpeg" / release, [package], "--no-deps")
    collect_licences(folder)
    if sys.platform == "linux":
        relax_highways_libgcc_version(folder)
    receipt.write_text("\n".join(wanted))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
