"""Lists and opens images as Keras does.

`stoker.image_folder` cannot do the listing: it skips hidden files, follows links and knows more
formats. Keras splits and labels files by their place in the list, so the list must match exactly.
"""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from stoker import IMAGE_EXTENSIONS, NotFoundError, Pipeline, ReadError, image_files, list_zip
from stoker.keras._settings import one_of

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
LISTING_THREADS = 16  # on a network file system, listing is mostly waiting


def subfolders(directory: str) -> list[str]:
    if zipped := list_zip(directory, recursive=False):
        return sorted(name[:-1] for name in zipped if name.endswith("/"))
    try:
        with os.scandir(directory) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else ReadError
        raise kind(f"{directory}: cannot list the folder: {error.strerror}.") from None


def files_below(
    directory: str, folders: Sequence[str], endings: tuple[str, ...], follow_links: bool
) -> list[list[str]]:
    """Returns each folder's images at any depth, sorted, as paths relative to `directory`."""
    every_ending = endings + IMAGE_EXTENSIONS
    # Each listing of a zip file reads its whole directory, so one serves all the folders.
    in_zip: dict[str, list[str]] = {}
    for path in list_zip(directory) or ():
        top, _, rest = path.partition("/")
        for folder, name in (("", path), (top, rest)):
            in_zip.setdefault(folder, []).append(name)

    def walk(folder: str) -> Iterator[tuple[str, str]]:
        top = os.path.join(directory, folder)
        if (zipped := in_zip.get(folder) or list_zip(top)) is None:
            for root, _, names in os.walk(top, followlinks=follow_links):
                below = root[len(top) :].lstrip(os.sep)
                yield from ((below, name) for name in names)
        else:
            yield from map(os.path.split, zipped)

    def list_one(folder: str) -> list[str]:
        prefix = functools.cache(lambda below: os.path.join(folder, below, ""))
        return [
            prefix(below) + name
            for below, name in sorted(walk(folder))
            # macOS leaves a ._ file, which is not an image, beside each file that it copies.
            if name.lower().endswith(every_ending) and not name.startswith("._")
        ]

    with ThreadPoolExecutor(LISTING_THREADS) as pool:
        listed = list(pool.map(list_one, folders))
    # Listing these too would change the splits that Keras makes, and the order of given labels.
    if others := [name for files in listed for name in files if not name.lower().endswith(endings)]:
        logging.getLogger("stoker").warning(
            "%s: %d images, such as %s, are left out for their endings, as in Keras. "
            "stoker.image_folder lists them all.",
            directory,
            len(others),
            others[0],
        )
    return [[name for name in files if name.lower().endswith(endings)] for files in listed]


def open_files(root: str, paths: Sequence[str], color_mode: str, **decode: Any) -> Pipeline:
    """Keras ignores EXIF orientation, and decodes at full size."""
    color = one_of("color_mode", color_mode, CHANNELS).removesuffix("scale")
    options: Any = {"color": color, "exif": False, "reduced_decoding": None, **decode}
    return image_files(paths, root, **options)
