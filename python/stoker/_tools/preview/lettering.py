"""Capital letters of 5x7 pixels, so that a preview needs no imaging library and no font file."""

from __future__ import annotations

import unicodedata

import numpy as np
from numpy.typing import NDArray

ADVANCE = 6
HEIGHT = 7

# Each line of characters is followed by their seven rows.
_SHEET = """
A     B     C     D     E     F     G     H     I     J     K     L     M     N     O     P
.###. ####. .###. ####. ##### ##### .###. #...# .###. ..### #...# #.... #...# #...# .###. ####.
#...# #...# #...# #...# #.... #.... #...# #...# ..#.. ...#. #..#. #.... ##.## ##..# #...# #...#
#...# #...# #.... #...# #.... #.... #.... #...# ..#.. ...#. #.#.. #.... #.#.# ##..# #...# #...#
##### ####. #.... #...# ####. ####. #..## ##### ..#.. ...#. ##... #.... #.#.# #.#.# #...# ####.
#...# #...# #.... #...# #.... #.... #...# #...# ..#.. ...#. #.#.. #.... #...# #..## #...# #....
#...# #...# #...# #...# #.... #.... #...# #...# ..#.. #..#. #..#. #.... #...# #..## #...# #....
#...# ####. .###. ####. ##### #.... .###. #...# .###. .##.. #...# ##### #...# #...# .###. #....
Q     R     S     T     U     V     W     X     Y     Z     0     1     2     3     4     5
.###. ####. .#### ##### #...# #...# #...# #...# #...# ##### .###. ..#.. .###. ####. ...#. #####
#...# #...# #.... ..#.. #...# #...# #...# #...# #...# ....# #...# .##.. #...# ....# ..##. #....
#...# #...# #.... ..#.. #...# #...# #...# .#.#. .#.#. ...#. #..## ..#.. ....# ....# .#.#. ####.
#...# ####. .###. ..#.. #...# #...# #.#.# ..#.. ..#.. ..#.. #.#.# ..#.. ...#. .###. #..#. ....#
#.#.# #.#.. ....# ..#.. #...# .#.#. #.#.# .#.#. ..#.. .#... ##..# ..#.. ..#.. ....# ##### ....#
#..#. #..#. ....# ..#.. #...# .#.#. ##.## #...# ..#.. #.... #...# ..#.. .#... ....# ...#. #...#
.##.# #...# ####. ..#.. .###. ..#.. #...# #...# ..#.. ##### .###. .###. ##### ####. ...#. .###.
6     7     8     9     -     _     .     ,     +     /     %     (     )     :     '     &
.###. ##### .###. .###. ..... ..... ..... ..... ..... ....# ##..# ...#. .#... ..... ..#.. .##..
#.... ....# #...# #...# ..... ..... ..... ..... ..#.. ....# ##..# ..#.. ..#.. ..#.. ..#.. #..#.
#.... ...#. #...# #...# ..... ..... ..... ..... ..#.. ...#. ...#. .#... ...#. ..... ..... #.#..
####. ..#.. .###. .#### .###. ..... ..... ..... ##### ..#.. ..#.. .#... ...#. ..... ..... .#...
#...# .#... #...# ....# ..... ..... ..... ..#.. ..#.. .#... .#... .#... ...#. ..... ..... #.#.#
#...# .#... #...# ....# ..... ..... ..... ..#.. ..#.. #.... #..## ..#.. ..#.. ..#.. ..... #..#.
.###. .#... .###. .###. ..... ##### ..#.. .#... ..... #.... #..## ...#. .#... ..... ..... .##.#
"""


def _cut_sheet() -> dict[str, NDArray[np.bool_]]:
    glyphs = {" ": np.zeros((HEIGHT, ADVANCE), bool)}
    lines = _SHEET.strip().splitlines()
    for start in range(0, len(lines), HEIGHT + 1):
        characters, *rows = lines[start : start + HEIGHT + 1]
        ink = np.array([[dot == "#" for dot in row + " "] for row in rows])
        glyphs.update(zip(characters.split(), np.hsplit(ink, ink.shape[1] // ADVANCE), strict=True))
    return glyphs


_GLYPHS = _cut_sheet()


def drawable(text: str) -> str | None:
    """`text` in capitals and without accents, or None if it needs other letters."""
    parts = unicodedata.normalize("NFKD", text.upper())
    plain = "".join(part for part in parts if not unicodedata.combining(part))
    if any(part.isalnum() and part not in _GLYPHS for part in plain):
        return None
    return "".join(part if part in _GLYPHS else " " for part in plain)


def ink_of(text: str, width: int, zoom: int) -> NDArray[np.bool_]:
    """The pixels of drawable `text`, cut short if it is wider than `width`."""
    room = width // (ADVANCE * zoom)
    fitting = text if len(text) <= room else text[: room - 2] + ".."
    ink = np.hstack([_GLYPHS[character] for character in fitting or " "])
    return ink.repeat(zoom, axis=0).repeat(zoom, axis=1)
