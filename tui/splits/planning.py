"""Planning a split, and saving one."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from dr_audit.audit.analyses.splits import CLAIMS, Claim, Split, SplitOptions
from dr_audit.audit.analyses.splits.earlier import earlier_if_any
from dr_audit.audit.analyses.splits.plan import (
    DEFAULT_EVAL_FRACTION,
    Plan,
    PlanOptions,
    edited_plan,
    plan_split,
)
from dr_audit.audit.analyses.splits.save import SavedSplit, save_split
from dr_audit.audit.analyses.splits.split_file import stated_fraction
from dr_audit.audit.browse.split_editing import options_naming, typed_path
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.text import count, printable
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
        self._fraction: str | None = None
        self._file = str(self._session.options.split or "split.json")
        self._planned: Plan | None = None

    @property
    def _origin(self) -> Path:
        """The split file that a plan or an edit carries on."""
        return self._session.options.split or typed_path(self._file)

    def plan(self, shown: Split | None) -> None:
        def ask_fraction(claim: Claim | None) -> None:
            hold_out = shown.hold_out if shown and claim == "held-out" else None
            fraction = self._fraction or f"{stated_fraction(self._origin) or DEFAULT_EVAL_FRACTION:g}"
            if claim and hold_out:
                self._plan(claim, fraction, hold_out)
            elif claim:
                prompt = Prompt("Eval fraction", "The share of episodes to evaluate on.", fraction)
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
        wanted = PlanOptions(eval_fraction=fraction, output=self._origin)
        self._planning.submit(lambda: plan_split(catalog, terms, wanted, progress), planned)

    def _confirm(self, typed: str | None) -> None:
        catalog, split, origin = self._session.catalog, self._session.split, self._origin
        if not typed or not split:
            return
        self._file, path, planned = typed, typed_path(typed), self._planned

        def prepare() -> tuple[Plan, list[int]]:
            replaced = earlier_if_any(catalog, path)
            if planned and planned.split is split:
                plan = planned
            else:
                plan = edited_plan(catalog, split, path if replaced else origin)
            return plan, replaced.changing_sides(split) if replaced else []

        def ask(plan: Plan, changing: list[int]) -> None:
            if not path.is_file():
                self._write(catalog, plan, path)
                return
            moved = f"{count(len(changing), 'episode')} would change sides in {typed}"
            title = moved if changing else f"{typed} exists"
            choices = [Choice("Keep it", False), Choice("Replace it", True)]
            self._view.app.push_screen(
                Picker(title, choices), lambda yes: self._write(catalog, plan, path) if yes else None
            )

        self._saving.submit(prepare, lambda found: ask(*found))

    def _write(self, catalog: Catalog, plan: Plan, path: Path) -> None:
        self._saving.submit(
            lambda: save_split(catalog, plan, path), lambda saved: self._view.app.push_screen(Saved(saved))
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
