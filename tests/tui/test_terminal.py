"""The installed program in a real pseudo-terminal."""

import pytest

from support import SAMPLES, run
from support.terminal import KITTY, PLAIN, SILENT, SIXEL, Terminal


@pytest.mark.parametrize("answers", [PLAIN, SILENT], ids=["plain", "silent"])
def test_a_session_in_block_characters_leaves_the_terminal_as_it_was(heavy, answers):
    with Terminal("inspect", heavy, answers=answers, size=(80, 24)) as terminal:
        terminal.wait_for("wrist")
        # In one burst, as over a slow link.
        terminal.wait_for("10 of 26 attempts", "/failed\r")
        assert terminal.quit() == 0
    assert any(block in terminal.output for block in "▀▄") and "\x1bP" not in terminal.output
    assert terminal.output.rindex("\x1b[?1049l") > terminal.output.rindex("\x1b[?1049h")


@pytest.mark.parametrize(
    ("answers", "picture"), [(SIXEL, r"\x1bP[0-9;]*q"), (KITTY, r"\x1b_G[^;]*f=100")], ids=["sixel", "kitty"]
)
def test_a_paused_frame_comes_in_true_pixels(l11, answers, picture):
    with Terminal("inspect", l11, answers=answers) as terminal:
        terminal.wait_for(picture, raw=True)
        assert terminal.quit() == 0


def test_without_a_terminal_it_prints_the_summary():
    result = run("inspect", SAMPLES / "demo")
    assert result.exit_code == 0 and "friction_ratio" in result.stdout and "\x1b" not in result.stdout
