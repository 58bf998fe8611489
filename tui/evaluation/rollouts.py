"""The rollouts of one cell, each with its video and the nearest training episode."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer, Static

from dr_audit.audit.analyses.evaluation import Policy
from dr_audit.audit.analyses.evaluation.success_map import Place, SuccessMap
from dr_audit.audit.browse.rollouts import RolloutBrowser
from dr_audit.audit.catalog import Row
from dr_audit.audit.foundation.text import count, number
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.player.player import Player
from dr_audit.tui.styles import BAD, MUTED, OTHER, OUTCOME, dotted, line, say
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.view import pane
from dr_audit.tui.widgets.table import Column, ListTable, Table


class RolloutsScreen(Screen[None]):
    BINDINGS = [
        Binding("space", "play", "Play"),
        Binding("right,l", "step(1)", "Step", key_display="←→"),
        Binding("left,h", "step(-1)", show=False),
        Binding("v", "cameras", "Cameras"),
        Binding("t", "plots", "Plots"),
        Binding("escape", "dismiss", "Back"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(
        self, browser: RolloutBrowser, policy: Policy, shown: SuccessMap, place: Place, graphics: Graphics
    ) -> None:
        super().__init__()
        self._browser, self._policy, self._map, self._place = browser, policy, shown, place
        axes = [Column(axis.name, 30, right=True) for axis in shown.axes]
        columns = [Column("rollout", 8, right=True), Column("seed", 20, right=True), *axes, Column("outcome")]
        self.table = pane(ListTable[Row](columns, _described), f"{policy.name}: {shown.place(place)}")
        self.player, self._caption = Player(graphics), Static(id="nearest")

    def compose(self) -> ComposeResult:
        yield from (self.table, self._caption, self.player, Footer(show_command_palette=False))

    def on_mount(self) -> None:
        JobRunner(self, "cell").submit(
            partial(self._browser.in_cell, self._policy, self._map, self._place), self._list
        )

    def action_play(self) -> None:
        self.player.toggle()

    def action_step(self, by: int) -> None:
        self.player.step(by)

    def action_cameras(self) -> None:
        self.player.other_cameras()

    def action_plots(self) -> None:
        self.player.plots.turn_page()

    def _list(self, rows: list[Row]) -> None:
        self.table.border_subtitle = say(count(len(rows), "rollout"))
        self.table.show(rows, 0)

    @on(Table.Moved)
    def _watch(self) -> None:
        if row := self.table.selected:
            self.player.load(partial(self._browser.playback, self._policy, row["attempt"], self._map))

    def on_player_shown(self, message: Player.Shown) -> None:
        playback = message.playback
        if playback is None or playback.second is None:
            lacking = "No training episode can be matched to it." if self._browser.evaluation.training else ""
            self._caption.update(say(message.problem, BAD) if message.problem else say(lacking, MUTED))
            return
        episode = playback.second.details.episode_index
        name = playback.second.name if episode is None else f"episode {episode}"
        axes = {axis.name for axis in self._map.axes}
        differences = [d for d in playback.differences or () if d.parameter in axes]
        values = [line(say(f"{d.parameter} ", MUTED), _value(d.second)) for d in differences]
        self._caption.update(dotted([say(f"Nearest in training: {name}", OTHER), *values]))


def _described(row: Row) -> list[object]:
    sign, colour = OUTCOME.get(row["outcome"], ("?", MUTED))
    word = row["outcome"] if row["outcome"] in ("success", "failure") else "harness error"
    outcome = dotted([say(f"{sign} {word}", colour), say(row["failure_reason"], MUTED)])
    return [row["attempt"], row["seed"], *map(_value, row["values"]), outcome]


def _value(value: float | str | None) -> str:
    return value if isinstance(value, str) else number(value)
