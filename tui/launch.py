"""Starting the app. This module is light: Textual loads only once there is something to show."""

import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.settings import Settings, load_settings
from dr_audit.audit.splits import Split, SplitOptions
from dr_audit.tui.terminal import asking_terminal


@dataclass(frozen=True)
class Beside:
    """An attempt of a second dataset, to pin underneath those of the first."""

    catalog: Catalog
    attempt: int
    title: str
    """What to call the second one, such as `replay`."""


@dataclass(frozen=True)
class Source:
    """What the user named, so that it can be read again. Make it before reading any of it."""

    dataset: str | Path
    flags: SplitOptions = SplitOptions()  # noqa: RUF009 (it is frozen)
    has_settings: bool = False
    """Whether a settings file applies, if there is one."""
    read_ns: int = field(default_factory=time.time_ns)

    def settings(self) -> Settings:
        return load_settings()[0] if self.has_settings else Settings()


@dataclass(frozen=True)
class Start:
    """What the app opens with."""

    catalog: Catalog
    options: SplitOptions = SplitOptions()  # noqa: RUF009
    split: Split | None = None
    """What `options` resolve to."""
    split_problem: str | None = None
    """Why the dataset's own split cannot be used."""
    settings: Settings = Settings()  # noqa: RUF009
    attempt: int | None = None
    """The one to select first."""
    beside: Beside | None = None
    source: Source | None = None
    """By default, the catalog's folder."""


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def launch(start: Start) -> int:
    """Run the app until the user quits, and return the exit status. It needs `has_terminal()`."""
    # These names promise only 16 colours, in which no frame can be made out. Whatever uses them has 256.
    if os.environ.get("TERM") in ("xterm", "screen", "tmux") and "COLORTERM" not in os.environ:
        os.environ.setdefault("TEXTUAL_COLOR_SYSTEM", "256")
    with asking_terminal() as graphics:
        from dr_audit.tui.app import InspectApp

    app = InspectApp(start, graphics)
    app.run()
    return 2 if app.return_code else 0
