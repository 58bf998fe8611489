"""How PyAV is asked to convert a frame's size or pixel format."""

from typing import Any

import av

# From version 18, PyAV starts a thread a core for each converter. Our own threads already fill the cores, and
# a child process that inherits such a converter from another thread hangs as it is forked.
ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 18 else {}
