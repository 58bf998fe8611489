"""Planning a split, and saving one."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from dr_audit.audit.analyses.splits import CLAIMS, Claim, Split, SplitOptions
from dr_audit.audit.analyses.splits.plan import DEFAULT_EVAL_FRACTION, Plan, PlanOptions, plan_split
from dr_audit.audit.analyses.splits.save import SavedSplit, save_split
from dr_audit.audit.browse.split_editing import options_naming, typed_path
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.split import split_commands
from dr_audit.audit.rules.verdict import CancelledError
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.splits.options import CLAIM_MEANINGS
from dr_audit.tui.styles import ACCENT, MUTED, WARN, line, lines, say
from dr_audit.tui.view import View
from dr_audit.tui.widgets.dialogs import Choice, Dialog, Picker, Prompt


class Planning:
    def __init__(self, view: View, change: Callable[[SplitOptions, Split | None], None]) -> None:
        self._view, self._session, self._change = view, view.session, change
        self._planning, self._saving = JobRunner(view, "plan"), JobRunner(view, "save")
        self._fraction, self._file = (
            f"{DEFAULT_EVAL_FRACTION:g}",
            str(self._session.options.split or "split.json"),
        )
        self._planned: Plan | None = None

    def plan(self, shown: Split | None) -> None:
        def ask_fraction(claim: Claim | None) -> None:
            hold_out = shown.hold_out if shown and claim == "held-out" else None
            if claim and hold_out:
                self._plan(claim, self._fraction, hold_out)
            elif claim:
                prompt = Prompt("Eval fraction", "The share of episodes to evaluate on.", self._fraction)
                self._view.app.push_screen(
                    prompt, lambda text: self._plan(claim, text, None) if text else None
                )

        choices = [Choice[Claim](claim, claim, CLAIM_MEANINGS[claim]) for claim in CLAIMS]
        self._view.app.push_screen(
            Picker[Claim]("Plan a split that is", choices, shown.claim if shown else None), ask_fraction
        )

    def save(self) -> None:
        if self._session.split is None:
            self._view.tell("There is no split to save: move something across, or plan one.", problem=True)
        elif not self._saving.busy:
            hint = "The training side's normalization statistics go beside it."
            self._view.app.push_screen(Prompt("Save the split as", hint, self._file), self._confirm)

    def _plan(self, claim: Claim, typed: str, hold_out: str | None) -> None:
        try:
            fraction = float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
        except ValueError:
            self._view.tell(f"The fraction is a number such as 0.2, not {typed}.", problem=True)
            return
        self._fraction = typed
        catalog, options, app = self._session.catalog, self._session.options, self._view.app

        def progress(what: str, done: int, total: int) -> None:
            if not app.is_running:
                raise CancelledError

        def planned(plan: Plan) -> None:
            self._planned = plan
            self._change(options_naming(plan.split, options), plan.split)
            kept = f", keeping the sides of {plan.kept.path}" if plan.kept else ""
            self._view.tell(" ".join([f"Planned{kept}; w saves it.", *plan.notes]))

        self._view.notify("Planning…", timeout=1)
        terms = SplitOptions(claim=claim, group=options.group, hold_out=hold_out)
        wanted = PlanOptions(eval_fraction=fraction, output=options.split or typed_path(self._file))
        self._planning.submit(lambda: plan_split(catalog, terms, wanted, progress), planned)

    def _confirm(self, typed: str | None) -> None:
        if not typed:
            return
        self._file, path = typed, typed_path(typed)
        if path.is_file():
            choices = [Choice("Keep it", False), Choice("Replace it", True)]
            self._view.app.push_screen(
                Picker(f"{typed} exists", choices), lambda yes: self._write(path) if yes else None
            )
        else:
            self._write(path)

    def _write(self, path: Path) -> None:
        catalog, split = self._session.catalog, self._session.split
        if split:
            plan = self._planned if self._planned and self._planned.split is split else Plan(split)
            self._saving.submit(
                lambda: save_split(catalog, plan, path),
                lambda saved: self._view.app.push_screen(Saved(saved)),
            )


class Saved(Dialog[None]):
    BINDINGS = [Binding("enter", "answer", show=False), Binding("y", "copy", show=False)]

    def __init__(self, saved: SavedSplit) -> None:
        super().__init__()
        self._saved = saved

    def compose(self) -> ComposeResult:
        with self.box(f"Saved {self._saved.output}", "y copy the lerobot-train flags · enter close"):
            yield Static(lines(self._lines()))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(printable(shlex.join(self._saved.lerobot_flags)))
        self.notify("Copied the flags.")

    def _lines(self) -> Iterator[Content]:
        for title, commands in split_commands(self._saved).items():
            yield say(title, MUTED)
            yield from (line("  ", say(command, ACCENT)) for command in commands)
        yield from (say(note, WARN) for note in self._saved.notes)
