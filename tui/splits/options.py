"""The SPLIT options as a table, and the question that changes each."""

from dr_audit.audit.analyses.splits import CLAIMS
from dr_audit.audit.analyses.splits.groups import group_names
from dr_audit.audit.analyses.splits.options import OPTION_NAMES
from dr_audit.audit.browse.split_editing import flag
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, FAINT, MUTED, say
from dr_audit.tui.widgets.dialogs import Choice, Dialog, Picker, Prompt
from dr_audit.tui.widgets.table import Column, ListTable

_HINTS = {
    "train": "Training episodes, such as 0:20,31 (a:b excludes b). The rest evaluate.",
    "eval": "Eval episodes, such as 20:24 (a:b excludes b). The rest train.",
    "split": "A JSON file with train and eval, as `dr-audit split` writes it.",
    "eval_split": "What lerobot-train --dataset.eval_split=F holds out, such as 0.2.",
    "train_config": "A training run's train_config.json.",
    "eval_dataset": "Another dataset's folder: this one trains, that one evaluates.",
    "eval_seeds": "Seeds of closed-loop rollouts, such as 1000:1050.",
    "hold_out": "A subrange that only eval has, such as friction_ratio > 1.15.",
    "trained_as": "The repo id that --train-config has for this dataset, if it was moved or renamed.",
}
CLAIM_MEANINGS = {
    "in-distribution": "no episode, seed or content is shared",
    "held-out": "nor a group",
    "ood": "eval lies outside the training ranges",
}


class OptionTable(ListTable[str]):
    def __init__(self, session: Session) -> None:
        super().__init__([Column("option", 14), Column("value")], self._row, id="options")
        self._session = session

    def on_mount(self) -> None:
        self.show(list(OPTION_NAMES))

    def question(self, name: str) -> Dialog[str]:
        value = getattr(self._session.options, name)
        if name == "claim":
            claims = [Choice[str](claim, claim, CLAIM_MEANINGS[claim]) for claim in CLAIMS]
            return Picker(
                "What is eval meant to show?",
                [*claims, Choice("default", "", "as the dataset suggests")],
                value,
            )
        if name == "group":
            names = group_names(self._session.catalog)
            return Picker("What must the sides not share?", [Choice(each, each) for each in names], value)
        return Prompt(flag(name), f"{_HINTS[name]} Empty unsets it.", "" if value is None else str(value))

    def _row(self, name: str) -> list[object]:
        value, split = getattr(self._session.options, name), self._session.split
        implied = getattr(split, name) if split and name in ("claim", "group", "hold_out") else None
        if value is not None:
            return [say(flag(name)), say(value, f"bold {ACCENT}")]
        return [say(flag(name), MUTED), say(implied, MUTED) if implied else say("-", FAINT)]
