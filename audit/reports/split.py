"""The report of `split` for a terminal."""

import shlex

from rich.console import RenderableType

from dr_audit.audit.analyses.splits.save import SavedSplit
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.reports.console import facts, indented, plain


def split_text(saved: SavedSplit) -> list[RenderableType]:
    by = f"by {saved.hold_out or saved.group}" if saved.claim == "held-out" else ""
    sides = {"train": saved.train, "eval": saved.eval, "excluded": saved.excluded, "unused": saved.unused}
    rows = [
        (name, f"{count(len(each), 'episode')}: {index_list(each)}") for name, each in sides.items() if each
    ]
    return [
        plain(f"Wrote {saved.output}: {saved.claim} {by}", "bold"),
        indented(facts(rows)),
        *(indented(plain(note, "yellow")) for note in saved.notes),
    ]


def split_commands(saved: SavedSplit) -> dict[str, list[str]]:
    """Lines to copy, under their headings."""
    what = "this split" if saved.flags_select_eval else "the training episodes"
    flags = [
        f"{name}={shlex.quote(value)}" for name, _, value in (f.partition("=") for f in saved.lerobot_flags)
    ]
    check = {"Check it": [saved.check_command]}
    if not flags:
        return check
    return {
        f"lerobot-train flags that select {what}": [" ".join(flags)],
        f"Normalize by the training episodes alone ({saved.statistics}): back up, then install": (
            saved.install_statistics
        ),
        **check,
    }
