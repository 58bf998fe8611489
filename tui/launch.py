"""Starting the app. This module is light: Textual loads only once there is something to show."""

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.api.reading import Reading
from dr_audit.audit.catalog import Catalog
from dr_audit.tui.terminal import asking_terminal

if TYPE_CHECKING:
    from textual.app import App

    from dr_audit.audit.analyses.evaluation import Evaluation


@dataclass(frozen=True)
class Beside:
    """An attempt of a second dataset, to pin underneath those of the first."""

    catalog: Catalog
    attempt: int
    title: str
    """What to call the second one, such as `replay`."""


@dataclass(frozen=True)
class Start:
    """What the app opens with."""

    data: AuditedDataset
    reading: Reading
    attempt: int | None = None
    """The one to select first."""
    beside: Beside | None = None


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def launch(start: "Start | Evaluation") -> int:
    """Run the app until the user quits, and return the exit status. It needs `has_terminal()`."""
    # These names promise only 16 colours, in which no frame can be made out. Whatever uses them has 256.
    if os.environ.get("TERM") in ("xterm", "screen", "tmux") and "COLORTERM" not in os.environ:
        os.environ.setdefault("TEXTUAL_COLOR_SYSTEM", "256")
    with asking_terminal() as graphics:
        from dr_audit.tui.app import InspectApp

    if isinstance(start, Start):
        app: App[None] = InspectApp(start, graphics)
    else:
        from dr_audit.tui.evaluation.app import EvalApp

        app = EvalApp(start, graphics)
    app.run()
    return 2 if app.return_code else 0
