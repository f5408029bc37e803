"""Writes the first inputs of the zip fuzzer: python write_zip_seeds.py CORPUS."""

import io
import itertools
import sys
import zipfile
from pathlib import Path
from unittest import mock

NAMES = ["set/", "set/cat/0.png", "set\\dog\\é.png", "../set/a.txt", "__MACOSX/set/._a.txt"]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
    forms = itertools.product(methods, (1, 2**31), (b"", b"#!/bin/sh\n"))
    for number, (method, zip64_limit, prefix) in enumerate(forms):
        file = io.BytesIO()
        with (
            mock.patch.object(zipfile, "ZIP64_LIMIT", zip64_limit),
            zipfile.ZipFile(file, "w", method) as archive,
        ):
            archive.comment = prefix
            for count, name in enumerate(NAMES):
                archive.writestr(name, name * (count + 1))
        (folder / f"seed-{number}").write_bytes(prefix + file.getvalue())


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "zip")
