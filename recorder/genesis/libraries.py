"""Genesis and LeRobot as guests: whether they are installed, and keeping their chatter off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from dr_audit.recorder.genesis.settings import CollectorError


def require_sim_extra() -> None:
    if all(map(find_spec, ("genesis", "lerobot", "datasets"))):
        return
    install = 'pip install ".[sim]"'
    if sys.version_info < (3, 12):
        raise CollectorError(
            "the Genesis collector needs Python 3.12 or later. In dr-audit's source folder, run: "
            f"python3.12 -m venv .venv-sim && .venv-sim/bin/{install}"
        )
    raise CollectorError(
        f"the Genesis collector needs the sim extra. In dr-audit's source folder, run: {install}"
    )


@contextmanager
def silenced() -> Iterator[None]:
    """Discard the process's output. The compiler and the video encoders write past Python's streams."""
    with ExitStack() as stack:
        nowhere = stack.enter_context(open(os.devnull, "wb"))  # noqa: PTH123
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            stack.callback(stream.flush)
            os.dup2(nowhere.fileno(), descriptor)
        yield
