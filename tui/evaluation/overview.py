"""The policies side by side, what was concluded, and the map of their success."""

from collections.abc import Iterator
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

from dr_audit.audit.analyses.evaluation import EvalReport, Evaluation
from dr_audit.audit.analyses.evaluation.success_map import factors, leading_factors, success_map
from dr_audit.audit.analyses.evaluation.summary import PolicyResult
from dr_audit.audit.browse.rollouts import RolloutBrowser
from dr_audit.audit.foundation.text import count
from dr_audit.audit.reports import evaluation as words
from dr_audit.tui.evaluation.rollouts import RolloutsScreen
from dr_audit.tui.evaluation.success_grid import SuccessGrid
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.styles import (
    ACCENT,
    BAD,
    FAINT,
    GOOD,
    MUTED,
    OTHER,
    SEVERITY,
    WARN,
    dotted,
    fit,
    line,
    lines,
    say,
    spread,
)
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.view import Prose, pane
from dr_audit.tui.widgets.canvas import Canvas
from dr_audit.tui.widgets.dialogs import Choice, Picker

_SHOWN_POLICIES = 8


class Overview(Screen[None]):
    AUTO_FOCUS = "SuccessGrid"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    BINDINGS = [
        Binding("enter", "open", "Rollouts"),
        Binding("a", "axis(0)", "Across"),
        Binding("b", "axis(1)", "Up"),
        Binding("p", "policy", "Policy"),
        Binding("c", "conclusions", "Conclusions"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, evaluation: Evaluation, graphics: Graphics) -> None:
        super().__init__()
        self._evaluation, self._graphics, self._browser = evaluation, graphics, RolloutBrowser(evaluation)
        self._factors = factors(evaluation)
        self._by = leading_factors(evaluation)
        self._jobs = JobRunner(self, "map")
        self._title, self._rates, self._cell = Canvas(id="title"), Canvas(id="rates"), Static(id="cell")
        self.grid, self._conclusions = pane(SuccessGrid()), pane(Prose(), "Conclusions")

    def compose(self) -> ComposeResult:
        yield from (
            self._title,
            self._rates,
            Horizontal(self._conclusions, id="conclusions"),
            self.grid,
            self._cell,
        )
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        report = self._evaluation.report
        verdict = say(f" {report.headline} ", f"bold $background on {(GOOD, BAD, WARN)[report.exit_status]}")
        subject = say(f" {words.eval_verdict(report).subject}", "bold")
        self._title.show(lambda width, height: [spread(subject, verdict, width)])
        self._rates.styles.height = min(len(report.policies), _SHOWN_POLICIES)
        self._rates.show(lambda width, height: list(_rate_lines(report.policies, width)))
        self._conclusions.text.update(lines(_conclusions(report)))
        self.set_class(not self._by, "-reading")
        self._ask()

    def action_open(self) -> None:
        shown, place = self.grid.map, self.grid.place
        if shown and self.grid.policy and shown.judged[self.grid.policy][place]:
            policy = next(each for each in self._evaluation.policies if each.name == self.grid.policy)
            self.app.push_screen(RolloutsScreen(self._browser, policy, shown, place, self._graphics))
        else:
            self.notify("No rollout lies in this cell.")

    def action_axis(self, axis: int) -> None:
        def chosen(name: str | None) -> None:
            if name is not None:
                by = [*self._by, ""][:2]
                by[axis] = name
                self._by = list(dict.fromkeys(filter(None, by)))
                self._ask()

        if self._by:
            choices = [Choice(name, name) for name in self._factors] + [Choice("nothing", "")] * axis
            self.app.push_screen(Picker(("Across", "Up")[axis], choices, [*self._by, ""][axis]), chosen)

    def action_policy(self) -> None:
        self.grid.next_policy()

    def action_conclusions(self) -> None:
        """They take the map's room, or give it back."""
        self.set_class(not self._by or not self.has_class("-reading"), "-reading")
        (self._conclusions if self.has_class("-reading") else self.grid).focus()

    def _ask(self) -> None:
        if self._by:
            self._jobs.submit(partial(success_map, self._evaluation, self._by), self.grid.display_map)

    @on(SuccessGrid.Moved)
    def _moved(self) -> None:
        shown, place = self.grid.map, self.grid.place
        if shown is None:
            return
        axes = zip("→↑", shown.axes, strict=False)
        self.grid.border_title = Content("  ").join(
            line(say(f"{arrow} ", MUTED), say(axis.name, "bold")) for arrow, axis in axes
        )
        counts = [
            line(say(f"{name} ", MUTED), f"{shown.successes[name][place]:,} of {judged[place]:,}")
            for name, judged in shown.judged.items()
        ]
        absent = [policy.name for policy in self._evaluation.policies if policy.name not in shown.judged]
        counts += [say(f"{name} does not record these", WARN) for name in absent]
        if shown.training is not None:
            counts.insert(0, say(count(int(shown.training[place]), "training episode"), OTHER))
        unrecorded = "the training data does not record these" * bool(self._evaluation.training)
        self.grid.border_subtitle = say(
            unrecorded if shown.training is None else "success, over ━ training episodes"
        )
        self._cell.update(dotted([*counts, say(shown.place(place), MUTED)]))


def _rate_lines(policies: list[PolicyResult], width: int) -> Iterator[Content]:
    """Each with its interval drawn on a scale from 0 to 100%."""
    rows = [
        [
            p.name,
            words.rate(p.rate),
            words.span(p.interval),
            words.tally(p),
            count(p.errors, "error") * bool(p.errors),
        ]
        for p in policies
    ]
    widths = [min(max(say(row[at]).cell_length for row in rows), 24) for at in range(len(rows[0]))]
    scale = width - sum(widths) - 2 * len(widths) - 2
    for policy, row in zip(policies, rows, strict=True):
        styles = zip(row, ("bold", "bold", MUTED, MUTED, WARN), widths, strict=True)
        cells = [fit(say(text, style), room, right=at > 0) for at, (text, style, room) in enumerate(styles)]
        if policy.interval and policy.rate is not None and scale > 8:
            low, middle, high = (
                round(v * (scale - 1)) for v in (policy.interval[0], policy.rate, policy.interval[1])
            )
            drawn = say("━" * (middle - low) + "●" + "━" * (high - middle), ACCENT)
            cells.append(line(say("┄" * low, FAINT), drawn, say("┄" * (scale - 1 - high), FAINT)))
        yield line(" ", Content("  ").join(cells))


def _conclusions(report: EvalReport) -> Iterator[Content]:
    for finding in report.findings:
        sign, style = SEVERITY[finding.severity]
        yield line(say(f"{sign} {finding.rule} ", style), finding.message)
    for each in report.comparisons:
        yield line(each.summary, say("".join(f" {caveat}" for caveat in each.caveats), MUTED))
    for region in report.weak_regions:
        yield line(words.region_line(region), " ", say(words.cause_line(region), OTHER))
    yield from (say(caveat, MUTED) for caveat in report.caveats)
    yield from (say(f"Not checked, {each.rule}: {each.reason}", MUTED) for each in report.skipped)
