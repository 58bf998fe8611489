"""The Splits view."""

from collections.abc import Iterator
from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from dr_audit.audit.analyses.appearance_names import appearance_title
from dr_audit.audit.analyses.splits import TRAIN, Split, SplitOptions, resolve_split
from dr_audit.audit.browse import Query, Scope
from dr_audit.audit.browse.split_editing import (
    NEITHER,
    Members,
    all_training,
    as_flags,
    members_by_group,
    moved_across,
    with_option,
)
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.rules import all_rules
from dr_audit.schemas import APPEARANCE
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.session import Session, Topic
from dr_audit.tui.splits.options import OptionTable
from dr_audit.tui.splits.planning import Planning
from dr_audit.tui.styles import BAD, FAINT, GOOD, MUTED, SEVERITY, WARN, dotted, line, lines, say, side_text
from dr_audit.tui.view import OpenAttempts, Prose, View, pane
from dr_audit.tui.widgets.table import Column, ListTable, Table


class SplitsView(View):
    TITLE = "Splits"
    ABOUT = (
        "The two sides, group by group; a group on both is marked as shared. Name a split with the "
        "same options as on the command line, move groups and episodes across, or have one planned. "
        "The leakage rules follow every change. Nothing is written until you save."
    )
    DEPENDS_ON = ("dataset", "split")
    BINDINGS = [
        Binding("m,space", "move", "Move", tooltip="Move the selected group or episode to the other side"),
        Binding(
            "enter",
            "choose",
            "Open",
            priority=True,
            tooltip="Change an option; or show a group's or episode's attempts",
        ),
        Binding("n", "shared", "Shared", tooltip="Go to the next group that is on both sides"),
        Binding("o", "options", "Options", tooltip="Go to the options"),
        Binding("a", "plan", "Plan", tooltip="Plan a split that passes under the claim"),
        Binding("w", "save", "Save", tooltip="Write the split to a file for --split"),
        Binding("u", "undo", "Undo", tooltip="Undo the last change to the split"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the check command for this split"),
        Binding("right,l", "go('episodes')", show=False),
        Binding("left,h,escape", "go('groups')", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.options, self.verdict = pane(OptionTable(session), "Options"), pane(Prose(id="verdict"))
        self.groups = pane(
            ListTable[Members]([], self._group_row, id="groups", empty="There are no episodes.")
        )
        columns = [Column("episode", 9, right=True), Column("side", 12), Column("task")]
        self.episodes = pane(ListTable[tuple[int, str]](columns, self._episode_row, id="episodes"))
        self._shown: Split | None = None
        self._sides: list[str] = []
        self._history: list[tuple[SplitOptions, Split | None]] = []
        self._jobs, self._naming = JobRunner(self, "members"), JobRunner(self, "naming")
        self._planning = Planning(self, self.change)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.options, self.verdict, id="naming")
        yield Horizontal(self.groups, self.episodes, id="members")

    def first_focus(self) -> Widget:
        return self.groups

    def load(self) -> None:
        catalog, split, options = self.session.catalog, self.session.split, self.session.options

        def gather() -> tuple[Split, list[Members]]:
            usable = options if self.session.reading.split_problem is None else SplitOptions()
            shown = split or all_training(catalog, usable)
            return shown, members_by_group(catalog, shown)

        self.options.refresh()
        self._jobs.submit(gather, lambda found: self._show(*found))

    def noticed(self, topic: Topic) -> None:
        if topic == "findings":
            self._judge()
        if topic in ("findings", "thumbnails"):
            self.groups.refresh()

    def change(self, options: SplitOptions, split: Split | None) -> None:
        self._history.append((self.session.options, self.session.split))
        self.session.set_split(options, split)

    def action_go(self, name: str) -> None:
        self.screen.set_focus(self.query_one(f"#{name}"))

    def action_options(self) -> None:
        self.action_go("options")

    def action_shared(self) -> None:
        shared = [place for place, group in enumerate(self.groups.items) if group.is_shared]
        if shared:
            self.action_go("groups")
            self.groups.move_to(next((place for place in shared if place > self.groups.cursor), shared[0]))
        else:
            self.tell("No group is on both sides.")

    def action_move(self) -> None:
        split = self.session.split or self._shown
        if split and (episodes := self._selected_episodes()):
            if self.session.split is None:
                split = replace(split, sides={TRAIN: frozenset(self.session.catalog.dataset.episodes)})
            try:
                self.change(*moved_across(split, self.session.options, episodes))
            except AuditError as error:
                self.tell(f"Not moved: {error}.", problem=True)

    @on(Table.Chosen)
    def action_choose(self) -> None:
        if self.options.has_focus and (name := self.options.selected):
            self.app.push_screen(self.options.question(name), lambda text: self._set_option(name, text))
        elif episodes := self._selected_episodes():
            self.post_message(OpenAttempts(Query(scope=Scope("chosen in Splits", episodes=episodes))))

    def action_plan(self) -> None:
        self._planning.plan(self._shown)

    def action_save(self) -> None:
        self._planning.save()

    def action_undo(self) -> None:
        if self._history:
            self.session.set_split(*self._history.pop())
        else:
            self.tell("There is nothing to undo.")

    def action_copy(self) -> None:
        self.copy(self.command("check", *as_flags(self.session.options)))

    def _selected_episodes(self) -> list[int]:
        """Those of this dataset in the selected episode's or group's row."""
        one = self.episodes.has_focus and self.episodes.selected
        rows = [one] if one else _listed(self.groups.selected) if self.groups.has_focus else []
        foreign = self._shown and self._shown.eval_catalog
        return [episode for episode, side in rows if side == TRAIN or not foreign]

    def _set_option(self, name: str, text: str | None) -> None:
        if text is None:
            return
        catalog, before = self.session.catalog, self.session.options

        def resolve() -> tuple[SplitOptions, Split | None]:
            options = with_option(before, name, text)
            all_training(catalog, options if not options.eval_dataset else SplitOptions())
            # A claim may be chosen before there are sides, in order to plan them.
            named = options.side_flags or options.eval_seeds or len(catalog.dataset.info.splits) > 1
            return options, resolve_split(catalog, options) if named else None

        self._naming.submit(resolve, lambda found: self.change(*found))

    def _show(self, split: Split, groups: list[Members]) -> None:
        self._shown = split
        sides = [side for side in (*split.sides, NEITHER) if any(side in group.episodes for group in groups)]
        self._sides = sides if sides[1:] else [TRAIN, "eval"]
        # By the screen, since this view may not have been laid out yet.
        width = max((self.screen.size.width * 2 // 3 - 38) // len(self._sides), 8)
        columns = [Column(split.group, 24), Column("seed", 20, right=True), Column("", 8)]
        self.groups.show(
            groups, columns=[*columns, *(Column(side.ljust(min(width, 16)), width) for side in self._sides)]
        )
        shared, grouped = (
            sum(group.is_shared for group in groups),
            sum(group.label is not None for group in groups),
        )
        self.groups.border_title = dotted(
            [say(count(grouped, "group"), "bold"), shared and say(f"{shared:,} shared", BAD)]
        )
        self._judge()

    @on(Table.Moved, "#groups")
    def _list_episodes(self) -> None:
        group, rows = self.groups.selected, _listed(self.groups.selected)
        same = rows[:1] and self.episodes.items[:1] and rows[0][0] == self.episodes.items[0][0]
        self.episodes.show(rows, None if same else 0)
        self.episodes.border_title = say(
            f"episodes of {group.label}" if group and group.label else "episodes", "bold"
        )

    def _group_row(self, group: Members) -> list[object]:
        name = say("no group", MUTED) if group.label is None else say(group.label)
        split = self._shown
        assert split
        ours = TRAIN in group.episodes or not split.eval_catalog
        if split.group == APPEARANCE and ours and name.plain.isdecimal():
            look = int(name.plain)
            name = line(
                self.session.thumbnails.swatch(look), " ", appearance_title(self.session.catalog, look)
            )
        leaks = split.claim == "held-out" and not split.hold_out
        mark = say("! shared", f"bold {BAD}") if leaks else say("shared", WARN)
        listed = [
            index_list(group.episodes[side], 6) if side in group.episodes else say("-", FAINT)
            for side in self._sides
        ]
        return [name, say(group.seed, MUTED), mark if group.is_shared else "", *listed]

    def _episode_row(self, row: tuple[int, str]) -> list[object]:
        catalog = (
            self._shown.catalog_of(row[1], self.session.catalog) if self._shown else self.session.catalog
        )
        episode = catalog.dataset.episodes.get(row[0])
        return [row[0], side_text([row[1]]), say(episode and episode.task, MUTED)]

    def _judge(self) -> None:
        split = self.session.split
        self.verdict.border_title = say(f"Split: {split.source}" if split else "No split", "bold")
        self.verdict.text.update(lines(self._verdict_lines(split)))

    def _verdict_lines(self, split: Split | None) -> Iterator[Content]:
        if split is None:
            if self.session.reading.split_problem:
                yield say(f"! {self.session.reading.split_problem}", BAD)
            yield say("Everything trains, so leakage is not checked.")
            yield say(
                "Move a group across with m, have a split planned with a, or name one in the options with o.",
                MUTED,
            )
            return
        yield dotted(
            line(side_text([side]), f" {count(len(members), 'episode')}")
            for side, members in split.sides.items()
        )
        yield line(say("claim ", MUTED), split.claim, say(" (the default)" * split.claim_is_default, MUTED))
        report = self.session.audited.report
        if report is None:
            yield say("checking…", MUTED)
            return
        about = {name for name, rule in all_rules().items() if "split" in rule.needs}
        findings = [finding for finding in report.findings if finding.rule in about]
        skipped = [each for each in report.skipped if each.rule in about]
        if not any(f.severity != "info" for f in findings) and not any(each.blocking for each in skipped):
            yield say("✓ no leak found", f"bold {GOOD}")
        for finding in findings:
            sign, style = SEVERITY[finding.severity]
            yield line(
                say(f"{sign} ", style), say(finding.message, MUTED if finding.severity == "info" else "")
            )
        for each in skipped:
            yield say(f"- {each.rule} not checked: {each.reason}", WARN if each.blocking else MUTED)


def _listed(group: Members | None) -> list[tuple[int, str]]:
    return (
        sorted((episode, side) for side, episodes in group.episodes.items() for episode in episodes)
        if group
        else []
    )
