"""The Coverage view."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from dr_audit.audit.analyses.coverage import UNITS, Cell, CoverageReport, Unit, coverage, coverage_columns
from dr_audit.audit.browse import Query, Scope
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.tui.coverage.heat_map import HeatMap
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session
from dr_audit.tui.styles import BAD, MUTED, WARN, dotted, line, lines, say, side_text
from dr_audit.tui.view import OpenAttempts, Prose, View, pane
from dr_audit.tui.widgets.dialogs import Choice, ExpressionPicker, Picker, Prompt


@dataclass(frozen=True)
class Question:
    across: str | None = None
    """None until the first axes have been chosen for the user."""
    up: str = ""
    unit: Unit | None = None
    where: str = ""


class CoverageView(View):
    TITLE = "Coverage"
    ABOUT = (
        "How many attempts, episodes or frames lie in each cell of one or two columns or SQL expressions. "
        "~ marks little recorded evidence, which does not make a cell impossible. "
        "! marks a cell that is evaluated and has nothing in training."
    )
    DEPENDS_ON = ("dataset", "split")
    BINDINGS = [
        Binding("enter", "open", "Episodes", tooltip="Show the cell's episodes or attempts"),
        Binding(
            "a",
            "axis('across')",
            "Across",
            tooltip="Choose what runs across: a column, or any SQL expression",
        ),
        Binding("b", "axis('up')", "Up", tooltip="Choose what runs upwards"),
        Binding("u", "unit", "Unit", tooltip="Count attempts, episodes or frames"),
        Binding("s", "side", "Side", tooltip="Count one side of the split at a time"),
        Binding("slash", "where", "Filter", tooltip="Count only where a SQL condition holds"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the command that prints this map"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.map, self.cell = pane(HeatMap()), pane(Prose())
        self.cell.can_focus = False
        self._jobs = JobRunner(self, "atlas")
        self._question = Question()
        self._columns: list[str] = []

    def compose(self) -> ComposeResult:
        yield Horizontal(self.map, self.cell, id="atlas")

    def load(self) -> None:
        self._ask(self._question)

    def action_open(self) -> None:
        atlas, cell = self.map.atlas, self.map.selected
        if atlas and cell and (cell.attempts or cell.episodes):
            self.post_message(
                OpenAttempts(Query(scope=Scope(atlas.place(cell), cell.attempts, cell.episodes)))
            )
        else:
            self.tell("This dataset has nothing recorded in this cell.")

    def action_axis(self, axis: str) -> None:
        def chosen(text: str | None) -> None:
            if text is not None:
                across, up = (text, self._question.up) if axis == "across" else (self._question.across, text)
                self._ask(replace(self._question, across=across, up=up, unit=None))

        choices = [Choice(name, name) for name in self._columns] + [Choice("nothing", "")] * (axis == "up")
        self.app.push_screen(
            ExpressionPicker(
                f"{axis.title()}: a column or an expression", choices, getattr(self._question, axis)
            ),
            chosen,
        )

    def action_unit(self) -> None:
        picker = Picker[Unit](
            "Count", [Choice(unit, unit) for unit in UNITS], self.map.atlas.unit if self.map.atlas else None
        )
        self.app.push_screen(
            picker, lambda unit: self._ask(replace(self._question, unit=unit)) if unit else None
        )

    def action_where(self) -> None:
        prompt = Prompt("Count only where", "A SQL condition. Empty counts everything.", self._question.where)
        self.app.push_screen(
            prompt, lambda text: None if text is None else self._ask(replace(self._question, where=text))
        )

    def action_side(self) -> None:
        sides = [None, *(self.map.atlas.sides if self.map.atlas else [])]
        if not sides[1:]:
            self.tell("There is no split. Name one in Splits (5).")
        self.map.side = sides[(sides.index(self.map.side) + 1) % len(sides)]
        self.map.action_move(0, 0)

    def action_copy(self) -> None:
        if atlas := self.map.atlas:
            flags = [word for axis in atlas.axes for word in ("--by", axis.expression)]
            self.copy(
                self.command(
                    "coverage",
                    *flags,
                    "--count",
                    atlas.unit,
                    *(["--where", atlas.where] if atlas.where else []),
                )
            )

    def _ask(self, question: Question) -> None:
        browser, split = self.session.browser, self.session.split

        def survey() -> tuple[Question, list[str], CoverageReport]:
            columns, asked = coverage_columns(browser.catalog), question
            if asked.across is None:
                varying = [p.column for p in browser.parameters if p.has_draws and browser.varies(p)]
                values = columns[columns.index("length") + 1 :]
                asked = Question(*[*varying, *values][: 1 if len(varying) == 1 else 2] or ["length"])  # type: ignore[arg-type]
            by = [text for text in (asked.across, asked.up) if text]
            if not by:
                raise AuditError("choose something to run across")
            return (
                asked,
                columns,
                coverage(browser.catalog, by, asked.unit, split=split, where=asked.where or None),
            )

        if self._jobs.thread:
            browser.catalog.interrupt(self._jobs.thread)
        self.map.border_subtitle = say("counting…", MUTED)
        self._jobs.submit(survey, lambda found: self._show(*found), self._refused)

    def _show(self, question: Question, columns: list[str], atlas: CoverageReport) -> None:
        self._question, self._columns = question, columns
        self.say_instead(None)
        self.map.display_atlas(atlas)

    def _refused(self, message: str) -> None:
        if self.map.atlas is None:
            self.say_instead(f"{message}. Choose other axes with a and b.")
        else:
            self.tell(message, problem=True)
            self.map.action_move(0, 0)

    @on(HeatMap.Moved)
    def _moved(self, message: HeatMap.Moved) -> None:
        atlas, cell = self.map.atlas, self.map.selected
        if atlas is None or cell is None:
            return
        room = (self.map.size.width - 10) // len(atlas.axes)
        names = [
            line(say(f"{arrow} ", MUTED), say(self.session.short_names.fit(axis.name, room), "bold"))
            for arrow, axis in zip("→↑", atlas.axes, strict=False)
        ]
        self.map.border_title = Content("  ").join(names)
        side = self.map.side and side_text([self.map.side]).append(" only")
        self.map.border_subtitle = dotted([count(atlas.total, atlas.unit[:-1]), side, atlas.where])
        self.cell.border_title = say(count(cell.count, atlas.unit[:-1]), "bold")
        self.cell.text.update(lines(_described(atlas, cell)))
        if message.chosen:
            self.action_open()


def _described(atlas: CoverageReport, cell: Cell) -> Iterator[Content]:
    for axis, position in zip(atlas.axes, cell.bins, strict=True):
        yield line(say(f"{axis.name} ", MUTED), axis.bins[position].label)
    if cell.sides:
        yield dotted(line(side_text([side]), f" {n:,}") for side, n in cell.sides.items())
    if cell in atlas.untrained:
        yield say("! evaluated, with nothing in training", BAD)
    if cell.sparse:
        yield say("~ little recorded evidence", WARN)
    for name, indices in (("episodes", cell.episodes), ("attempts", cell.attempts)):
        if indices:
            yield line(say(f"{name} ", MUTED), index_list(indices))
    yield Content()
    empty, sparse = sum(not c.count for c in atlas.cells), sum(c.sparse and c.count > 0 for c in atlas.cells)
    sources = "attempts" if atlas.unit == "attempts" else "episodes"
    yield say(
        f"Of {count(len(atlas.cells), 'cell')}, {empty} empty and {sparse} with fewer than "
        f"{atlas.sparse_below} {sources}: little recorded evidence there, which does not mean impossible.",
        MUTED,
    )
    if atlas.unplaced:
        yield say(f"{atlas.unplaced:,} have no value on an axis.", MUTED)
