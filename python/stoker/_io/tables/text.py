"""A text file's bytes as text."""

from __future__ import annotations

import codecs

import webencodings  # type: ignore[import-untyped]

from stoker._errors import ArgumentError, DecodeError


class EncodingError(DecodeError):
    """The bytes are not text in the encoding that was assumed."""


def decode_text(content: bytes, encoding: str | None) -> str:
    """UTF-8, unless a byte order mark or `encoding` says otherwise. Lines end in "\\n"."""
    codec = codec_named(encoding or "utf-8")
    try:
        text: str = webencodings.decode(content, codec, errors="strict")[0]
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, errors="replace")
        line = _with_plain_line_ends(before).count("\n") + 1
        raise EncodingError(
            f"line {line:,} is not {encoding or error.encoding} text. Pass the encoding= that the "
            "file was saved in, such as 'windows-1252', 'shift_jis' or 'gbk'."
        ) from None
    # Files that were joined end to end have more marks, and DOS ended a file with Ctrl-Z.
    text = _with_plain_line_ends(text).replace("\ufeff", "").rstrip("\x1a\0")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DecodeError(
            f"line {line:,} holds NUL bytes, so it is not text. Save the data as CSV, or for "
            "UTF-16 with no byte order mark pass encoding='utf-16le'."
        )
    return text


def codec_named(name: str) -> webencodings.Encoding:
    """By the web's name for it or by Python's."""
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, AttributeError):
        raise ArgumentError(f"there is no encoding={name!r:.60}.") from None


def _with_plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    # Python's csv module writes the first of these on Windows, unless it is told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
