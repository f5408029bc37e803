import io
import re
import sys

import pytest

from stoker import _progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown_on(monkeypatch):
    """Shows two steps and hides them, and returns what the stream got."""

    def run(stream):
        monkeypatch.setattr(sys, "stderr", stream)
        _progress.show("Listing [files]", 1000, 4000)
        _progress.show("Listing [files]", 2000, 4000)
        _progress.hide()
        assert sys.stderr is stream
        return stream.getvalue()

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(_progress, "_last_line", float("-inf"))
    return run


def test_a_terminal_gets_a_bar_that_is_erased(shown_on):
    text = shown_on(Terminal())
    assert re.search(r"Listing \[files\]: 1,000 of 4,000.*━.*2,000 of 4,000", text, re.DOTALL)
    assert "\x1b[?25h" in text  # The cursor is shown again.
    assert text.endswith("\x1b[2K")


def test_a_log_file_gets_few_plain_lines(shown_on):
    assert shown_on(io.StringIO()) == "Listing [files]: 1,000 of 4,000\n"


def test_a_notebook_gets_one_line_that_is_rewritten(shown_on, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    lines = shown_on(io.StringIO()).replace("\x1b[K", "").split("\r")
    assert lines == ["", "Listing [files]: 1,000 of 4,000", "Listing [files]: 2,000 of 4,000", ""]
