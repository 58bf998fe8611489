"""Whether the terminal can draw true pixels.

textual-image asks at import, and waits up to two seconds for a terminal that does not answer. So we ask
first, while the app is loading, and import it only for a terminal that has said yes.
"""

import importlib
import os
import re
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

GRAPHICS_VARIABLE = "DR_AUDIT_GRAPHICS"

# U=1 is for the placeholders that place a picture. Kitty before 0.28 has none, and so does not answer.
_KITTY_QUERY = "\x1b_Gi=31,s=1,v=1,U=1,a=q,t=d,f=24;AAAA\x1b\\"
_ATTRIBUTES_QUERY = "\x1b[c"
# A terminal answers in order, so the cursor's position marks the end of its answers.
_POSITION_QUERY, _POSITION = "\x1b[6n", re.compile(r"\x1b\[\d+;\d+R")
_SIXEL = re.compile(r"\x1b\[\?(\d+;)+4[;c]")
_ERASE_LINE = "\r\x1b[K"  # a terminal that does not know Kitty's query may print it


@dataclass
class Graphics:
    protocol: Literal["sixel", "kitty"] | None = None
    cell_aspect: float = 2.0
    """A cell's height over its width."""


@contextmanager
def asking_terminal() -> Iterator[Graphics]:
    """The answer is filled in when the block ends. The terminal has that long to give it."""
    graphics = Graphics()
    wanted = os.environ.get(GRAPHICS_VARIABLE)
    # tmux claims Sixel whatever the terminal around it can do.
    multiplexed = "TMUX" in os.environ or os.environ.get("TERM", "").startswith(("screen", "tmux"))
    if sys.platform == "win32" or wanted == "off" or (multiplexed and wanted != "on"):
        yield graphics
        return
    import termios
    import tty

    modes = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    try:
        _send(_KITTY_QUERY + _ERASE_LINE + _ATTRIBUTES_QUERY + _POSITION_QUERY)
        deadline = time.monotonic() + (1.0 if "SSH_CONNECTION" in os.environ else 0.15)
        yield graphics
        answer = _receive(deadline)
        graphics.protocol = "sixel" if _SIXEL.search(answer) else "kitty" if "i=31;OK" in answer else None
        if graphics.protocol:
            importlib.import_module("textual_image.widget")
            # On a slow link, the answers to its own questions would arrive later, as key presses.
            _send(_ERASE_LINE + _POSITION_QUERY)
            _receive(time.monotonic() + 1.0)
            cell = importlib.import_module("textual_image.widget").get_cell_size()
            graphics.cell_aspect = cell.height / cell.width
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)


def _send(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def _receive(deadline: float) -> str:
    answer = ""
    while not _POSITION.search(answer):
        ready, _, _ = select.select([sys.stdin], [], [], max(deadline - time.monotonic(), 0))
        piece = os.read(sys.stdin.fileno(), 1024) if ready else b""
        if not piece:
            break
        answer += piece.decode(errors="replace")
    return answer
