"""Long work in a real terminal: it shows that it goes on, and Ctrl-C ends it."""

import signal

from support import SAMPLES
from support.terminal import Terminal, visible

ENDLESS = "SELECT bit_xor(hash(range)) FROM range(1000000000000000)"


def test_work_that_counts_nothing_is_shown_and_can_be_interrupted():
    with Terminal("sql", SAMPLES / "demo", ENDLESS) as terminal:
        terminal.wait_for("Working.*0:00:01")
        terminal.process.send_signal(signal.SIGINT)
        terminal.wait_for(r"\x1b\[\?25h", raw=True)  # the cursor is back
        assert terminal.process.wait(60) == 130
    assert "Traceback" not in visible(terminal.output)
