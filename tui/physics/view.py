"""The Physics view."""

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from dr_audit.audit.analyses.triage import Selection, scatter, selection_of
from dr_audit.audit.browse.history import history_of
from dr_audit.audit.catalog import DrawnParameter
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.physics.dots import LEGEND, Dots, in_words
from dr_audit.tui.physics.tables import BINS, BinTable, ParameterTable
from dr_audit.tui.session import Session
from dr_audit.tui.styles import MUTED, line, say
from dr_audit.tui.view import View, pane
from dr_audit.tui.widgets.dialogs import Choice, Picker
from dr_audit.tui.widgets.table import Table

_BATCH = 4


class PhysicsView(View):
    TITLE = "Physics"
    ABOUT = (
        "Each parameter's requested range, with histograms of what was attempted and what was kept. "
        "Below, for the selected one: success by bin, its draws over the run on the range then in force, "
        "and outcomes against a second parameter. Click a mark on a plot to open its attempts."
    )
    BINDINGS = [
        Binding(
            "enter",
            "choose",
            "Open",
            priority=True,
            tooltip="Go to the parameter's bins; from a bin, to its attempts",
        ),
        Binding("escape", "back", "Back", show=False, tooltip="Back to the parameters"),
        Binding("slash", "find", "Find", tooltip="Go to a parameter by a part of its name"),
        Binding("b", "against", "Plot against", tooltip="Choose the scatter plot's second parameter"),
        Binding(
            "t", "turn", "Other plots", tooltip="On a small screen: bins, the run, the scatter plot in turn"
        ),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.parameters, self.bins = pane(ParameterTable(session)), pane(BinTable())
        self.history, self.scatter = pane(Dots("history")), pane(Dots("scatter"))
        self._along = Vertical(self.bins, self.history, id="along")
        self._lanes = {name: JobRunner(self, name) for name in ("histograms", "course", "scatter")}
        self._against: str | None = None
        self._turn = 0

    def compose(self) -> ComposeResult:
        yield self.parameters
        yield Horizontal(self._along, self.scatter, id="details")

    def on_mount(self) -> None:
        self.history.border_subtitle = line(say("  ", "on $foreground 12%"), " range in force")
        self.scatter.border_subtitle = LEGEND
        self._show_turn(0)

    def load(self) -> None:
        none = not self.session.catalog.parameters
        self.say_instead(
            "No parameters are recorded for this dataset. Findings (2) says why." if none else None
        )
        self.parameters.selections = {}
        self.on_resize()

    def on_resize(self) -> None:
        self.set_class(self.size.width < 110 or self.size.height < 30, "-single")
        self.parameters.fill(self.session.browser.parameters, self.size.width)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.has_class("-nothing") and (action != "turn" or self.has_class("-single"))

    @on(Table.Chosen)
    def action_choose(self) -> None:
        if not self.bins.has_focus:
            self._show_turn(0)
            self.screen.set_focus(self.bins)
        elif self.bins.condition:
            self.open_attempts(self.bins.condition)

    def action_back(self) -> None:
        self.parameters.focus()

    def action_turn(self) -> None:
        self.screen.set_focus(self.parameters)
        self._show_turn(self._turn + 1)

    def action_find(self) -> None:
        def chosen(position: int | None) -> None:
            if position is not None:
                self.screen.set_focus(self.parameters)
                self.parameters.move_to(position)

        choices = [Choice(p.name, position, p.requested) for position, p in enumerate(self.parameters.items)]
        self.app.push_screen(Picker("Go to", choices, self.parameters.cursor), chosen)

    def action_against(self) -> None:
        def chosen(name: str | None) -> None:
            if name is not None:
                self._against = name
                self.screen.set_focus(self.parameters)
                self._show_turn(2)
                self._describe()

        choices = [Choice(p.name, p.name, p.requested) for p in self.parameters.items if p.has_draws]
        self.app.push_screen(Picker("Plot against", choices, self._against), chosen)

    def _show_turn(self, turn: int) -> None:
        self._turn = turn % 3
        for position, widget in enumerate((self.bins, self.history, self.scatter)):
            widget.set_class(position == self._turn, "-current")
        self._along.set_class(self._turn < 2, "-current")

    @on(Table.Moved, "#parameters")
    def _describe(self) -> None:
        catalog, parameter = self.session.catalog, self.parameters.selected
        if parameter is None:
            return
        self._count_more()
        self._show_bins(parameter)
        others = [p for p in self.parameters.items if p.has_draws and p is not parameter]
        other = next((p for p in others if p.name == self._against), others[0] if others else None)
        self.history.border_title = line(say(parameter.name, "bold"), say(" by attempt", MUTED))
        self._lanes["course"].submit(
            lambda: history_of(catalog, parameter),
            lambda found: self.history.plot(
                in_words(found.points, None, parameter), stretches=found.stretches
            ),
        )
        if other is None:
            self._lanes["scatter"].submit(
                list, lambda none: self.scatter.plot([], empty="There is no second parameter.")
            )
            return
        self.scatter.border_title = line(say("against ↑ ", MUTED), say(other.name, "bold"))
        self._lanes["scatter"].submit(
            lambda: in_words(scatter(catalog, parameter, other), parameter, other),
            lambda points: self.scatter.plot(points, (parameter.bounds, other.bounds)),
        )

    def _show_bins(self, parameter: DrawnParameter) -> None:
        self.bins.fill(parameter, self.parameters.selections.get(parameter.name))

    def _count_more(self) -> None:
        """Histograms for the parameters around the cursor, a few at a time."""
        table, catalog = self.parameters, self.session.catalog
        known = table.selections
        near = sorted(enumerate(table.items), key=lambda item: abs(item[0] - table.cursor))[
            : max(self.size.height, 20)
        ]
        missing = [parameter for _, parameter in near if parameter.has_draws and parameter.name not in known][
            :_BATCH
        ]

        def counted(selections: list[Selection]) -> None:
            known.update({selection.parameter: selection for selection in selections})
            table.refresh()
            if table.selected and not self.bins.items:
                self._show_bins(table.selected)
            self.call_later(self._count_more)

        if missing and not self._lanes["histograms"].busy:
            self._lanes["histograms"].submit(
                lambda: [selection_of(catalog, p, BINS) for p in missing], counted
            )
