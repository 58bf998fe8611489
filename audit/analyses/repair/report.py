"""What `repair` will do or did."""

from typing import Literal

from dr_audit.audit.foundation.document import Document
from dr_audit.schemas.base import Model


class Step(Model):
    action: Literal["settle", "rewrite", "set aside"]
    """`settle` finishes or undoes a save, a pack or a repair that was cut off."""
    path: str
    """The file or folder, relative to the dataset."""
    reason: str
    """Why the step is needed, or what it changes."""


class RepairReport(Document):
    """What `repair` gives: the steps that it took, or would take."""

    dataset: str
    """The dataset's folder."""
    steps: list[Step]
    """One for each file or change. There are none if nothing needs repair."""
    episodes: int | None = None
    """How many are whole. A dry run cannot tell this, or the other steps, while one is to `settle`."""
    lost_episodes: list[int] = []
    """Counted or listed, but not whole. These are their numbers before the repair."""
    renumbered: dict[int, int] = {}
    """From the old number to the new."""
    set_aside: str | None = None
    """The folder that gets the former content of every file that is rewritten or set aside."""
    written: bool = False
    """False for a dry run, or if nothing needed repair."""
