"""The text of `replay`."""

import json
from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType

from dr_audit.audit.analyses.comparison import Difference
from dr_audit.audit.analyses.replay import ReplayReport, Trial
from dr_audit.audit.analyses.replay.match import Match
from dr_audit.audit.analyses.replay.report import assignments
from dr_audit.audit.foundation.text import count, number
from dr_audit.audit.reports.console import facts, grid, heading, indented, plain

_LISTED = 8


def replay_text(report: ReplayReport, explained: bool) -> Iterator[RenderableType]:
    yield plain(_headline(report, explained), "bold green" if report.matches else "bold red")
    if report.trials:
        yield ""
        recorded: list[object] = ["as recorded", report.recorded.what_happened, ""]
        yield indented(grid([recorded, *map(_trial_row, report.trials)]))
    by_reason = defaultdict(list)
    for name, reason in report.untried.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        listed = count(len(names), "parameter") if names[3:] else ", ".join(names)
        yield indented(plain(f"not tried ({reason}): {listed}", "dim"))
    yield heading("The unchanged replay against the record")
    yield indented(facts(_match_rows(report)))
    if not report.matches:
        yield heading("Versions and settings that differ")
        drifts = [[d.name, json.dumps(d.recorded), json.dumps(d.replayed)] for d in report.match.environment]
        nothing = (
            "None. The simulator may not be deterministic, or may depend on something that was not recorded."
        )
        yield indented(grid(drifts, header=["", "recorded", "now"]) if drifts else nothing)


def _headline(report: ReplayReport, explained: bool) -> str:
    attempt, match = f"attempt {report.recorded.attempt}", report.match
    ends, flipped = ("succeeds", "fails") if report.recorded.outcome == "success" else ("fails", "succeeds")
    if flips := [assignments(trial.overrides) for trial in report.trials if trial.flips]:
        return f"Flipped: {attempt} {flipped} with {', and also with '.join(flips)}."
    if not report.matches:
        moot = (
            ", so no change can be said to flip it"
            if not match.outcome_matches and (explained or report.trials)
            else ""
        )
        return f"Not reproduced: the replay of {attempt} differs from its record{moot}."
    if report.trials:
        tried = (
            f"any of {count(len(report.trials), 'change')}"
            if explained
            else assignments(report.trials[0].overrides)
        )
        return f"Not flipped: {attempt} still {ends} with {tried}."
    if explained:
        return f"Not explained: {attempt} fails again, and has no draw that could be returned to nominal."
    unseen = "; its trajectory was not compared" if match.trajectory is None else ""
    return f"Reproduced: {attempt} ({report.recorded.what_happened}){unseen}."


def _trial_row(trial: Trial) -> list[object]:
    changes = ", ".join(map(_change, trial.changes[:3])) or assignments(trial.overrides)
    more = f" and {len(trial.changes) - 3} more" if trial.changes[3:] else ""
    return [changes + more, trial.outcome.what_happened, plain("flips" * trial.flips, "bold green")]


def _change(change: Difference) -> str:
    first, second = (
        value if isinstance(value, str) else number(value) for value in (change.first, change.second)
    )
    return f"{change.parameter} {first} -> {second}"


def _match_rows(report: ReplayReport) -> Iterator[tuple[str, str]]:
    match = report.match
    differing = ", ".join(map(_change, match.differing_draws[:_LISTED]))
    yield (
        "draws",
        f"DIFFER: {differing}" if differing else f"match, within a relative {match.draw_tolerance:g}",
    )
    then, now = report.recorded.what_happened, match.outcome.what_happened
    yield "outcome", f"matches ({now})" if match.outcome_matches else f"DIFFERS: was {then}; now {now}"
    yield "trajectory", _trajectory(match)


def _trajectory(match: Match) -> str:
    if match.trajectory is None:
        return f"not compared: {match.trajectory_not_compared}"
    gap = f"largest gap {match.trajectory.largest_gap:.2g}, tolerance {match.trajectory_tolerance:g}"
    if match.trajectory_matches:
        return f"matches in all {count(match.trajectory.frame_counts[0], 'frame')} ({gap})"
    return f"DIFFERS: {match.trajectory} ({gap})"
