import re
import sys

import pytest

from penchant.progress import progress_bar


def plain(text):
    """Without colours, cursor moves and the bar itself."""
    return re.sub(r" +", " ", re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|[━╸╺]", "", text))


@pytest.fixture(autouse=True)
def capable_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_a_log_gets_a_line_for_each_change_of_the_count(capsys):
    with progress_bar("Work", 9, True) as advance:
        advance("a")
        advance("b", done=5)
        advance("c", done=5)
        advance("[/red] {x} :smile:")
    out, err = capsys.readouterr()
    assert (out, plain(err)) == ("", "Work 1/9 a\nWork 5/9 b\nWork 6/9 [/red] {x} :smile:\n")
    assert "\x1b" not in err


def test_a_hidden_bar_takes_the_same_calls(capsys):
    with progress_bar("Work", 9, None) as advance:
        advance("a")
        advance("b", done=5)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_redraws_one_line_and_keeps_its_cursor_and_the_results(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bar("Work", 2, None) as advance:
        advance("a")
        print("a result")
        advance("b")
        out, err = capsys.readouterr()
    assert out == "a result\n"
    assert plain(err).split("\r")[-2:] == ["Work 1/2 a", "Work 2/2 b"]
    assert err.rfind("\x1b[?25h") > err.rfind("\x1b[?25l")


def test_a_notebook_gets_the_bar_on_standard_output(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    with progress_bar("Work", 2, None) as advance:
        advance("a")
    out, err = capsys.readouterr()
    assert (plain(out).split("\r")[-1], err) == ("Work 1/2 a\n", "")


def test_bars_nest(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bar("Outer", 1, None) as outer:
        with progress_bar("Inner", 1, None) as inner:
            inner("a")
        outer("b")
    lines = plain(capsys.readouterr().err).split("\n")
    assert [line.split("\r")[-1] for line in lines] == ["Inner 1/1 a", "Outer 1/1 b", ""]
