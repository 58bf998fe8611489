"""The text of `show`: a dataset's summary, or the details of one attempt."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType

from dr_audit.audit.analyses.details import Details, DrawnValue, details_title
from dr_audit.audit.analyses.summary import ParameterSummary, SplitSummary, Summary
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, index_list, named, number
from dr_audit.audit.reports.console import facts, finding_lines, grid, heading, indented, plain
from dr_audit.audit.sources.storage.provenance_alone import ProvenanceAlone
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

_LISTED = 10
# More parameters than this are gathered under their requested ranges, which leaves their names a whole line.
_MANY = 50
_EXAMPLES = 3
_BOOLEAN = ("one of true, false", "one of false, true")


def summary_text(summary: Summary) -> Iterator[RenderableType]:
    yield facts(
        [
            ("root", summary.root),
            ("repo id", summary.repo_id or "not recorded"),
            *([("commit", summary.commit)] if summary.commit else []),
            *([("fingerprint", summary.fingerprint)] if summary.fingerprint else []),
            *_lerobot_facts(summary),
            *_provenance_facts(summary),
            *([("split", _split_line(summary.split))] if summary.split else []),
        ]
    )
    if summary.cameras:
        yield heading("Cameras")
        yield indented(
            grid(
                [c.key, f"{c.width or '?'}x{c.height or '?'}", c.codec, "depth" * c.is_depth]
                for c in summary.cameras
            )
        )
    if features := [f for f in summary.features if f.key not in INDEX_COLUMNS]:
        yield heading("Features")
        yield indented(grid([f.key, f.dtype, f.shape, ", ".join(f.segments)] for f in features))
    if summary.parameters:
        yield heading("Randomization")
        yield from _parameters(summary.parameters)
    yield from _findings(summary.findings)


def details_text(details: Details) -> Iterator[RenderableType]:
    yield plain(details_title(details)[0], "bold")
    attempt = details.attempt
    frames = details.no_frames_because or f"{details.frame_count:,}" + (
        ", in a clip" if details.episode_index is None else ""
    )
    rows: list[tuple[str, object]] = [("task", details.task or "not recorded"), ("frames", frames)]
    if attempt is None:
        rows.append(("attempt", "unknown, and so are its seeds, draws and appearance: see the findings"))
    else:
        rows += [
            ("attempt", f"{attempt.attempt_index} of run {attempt.run_id}"),
            ("runtime seed", attempt.seed_in_words),
            ("appearance", attempt.appearance_in_words),
            *[
                (name, value)
                for name, value in (("stage", attempt.stage), ("level", attempt.level))
                if value is not None
            ],
            *[(name, number(value)) for name, value in attempt.metrics.items()],
        ]
    yield indented(facts(rows))
    if attempt is not None:
        yield heading("Draws")
        yield from _draws(details.draws)
        yield heading("Failures since the previous success")
        failures = details.failures_before
        if failures[_LISTED:]:
            yield indented(
                named("attempt", (failure.attempt for failure in failures)) + ", of which the last:"
            )
        listed = grid(
            [f"attempt {f.attempt}", f"seed {f.seed}" * (f.seed is not None), f.what_happened]
            for f in failures[-_LISTED:]
        )
        yield indented(listed if failures else "none")
    yield heading("Split")
    yield from map(indented, _split_details(details))
    yield from _findings(details.findings)


def _lerobot_facts(summary: Summary) -> list[tuple[str, str]]:
    if summary.storage == ProvenanceAlone.name:
        return [("format", "provenance alone, without a LeRobot dataset")]
    more_tasks = f" and {len(summary.tasks) - 3} more" if summary.tasks[3:] else ""
    return [
        ("format", f"{summary.storage}, {summary.fps:g} fps" if summary.fps else summary.storage),
        ("robot", summary.robot_type or "not named"),
        ("episodes", f"{summary.episodes:,}, with {count(summary.frames, 'frame')}"),
        ("tasks", "; ".join(summary.tasks[:3]) + more_tasks or "none"),
    ]


def _provenance_facts(summary: Summary) -> list[tuple[str, str]]:
    if not summary.runs:
        is_damaged = any(finding.rule == "provenance-unreadable" for finding in summary.findings)
        return [("provenance", "none that can be read" if is_damaged else "none")]
    runs = [
        f"{r.run_id} by {r.collector} {r.collector_version or ''}".rstrip() + f", {r.status}"
        for r in summary.runs
    ]
    outcomes = ", ".join(f"{n:,} {outcome}" for outcome, n in summary.outcomes.items())
    return [
        *[("run", run) for run in runs[:_LISTED]],
        *[("", f"and {len(runs) - _LISTED} more")] * (len(runs) > _LISTED),
        (
            "attempts",
            f"{summary.attempts:,} ({outcomes}); {summary.kept:,} kept as episodes" if outcomes else "none",
        ),
        ("yield", "unknown" if summary.success_rate is None else f"{summary.success_rate:.0%}"),
        (
            "appearance",
            count(summary.appearance_groups, "inferred " * bool(summary.inferred_groups) + "group")
            if summary.appearance_groups
            else "no groups",
        ),
    ]


def _parameters(parameters: list[ParameterSummary]) -> Iterator[RenderableType]:
    if len(parameters) <= _MANY:
        rows = ([p.name, p.unit or "", p.requested, _drawn_range(p)] for p in parameters)
        yield indented(grid(rows, header=["parameter", "unit", "requested", "drawn"]))
        return
    alike = defaultdict(list)
    for p in parameters:
        alike[f"{p.requested} {p.unit or ''}".strip(), p.has_draws].append(p)
    for (requested, _), members in alike.items():
        yield indented(plain(f"{requested}: {count(len(members), 'parameter')}", "dim"))
        yield indented(grid([p.name, _drawn_range(p)] for p in members[:_EXAMPLES]), 4)
        if rest := members[_EXAMPLES:]:
            yield indented(plain(f"and {len(rest):,} more in --format json", "dim"), 4)


def _draws(draws: list[DrawnValue]) -> Iterator[RenderableType]:
    if len({draw.parameter for draw in draws}) <= _MANY:
        yield indented(grid(map(_draw_row, draws)) if draws else "none recorded")
        return
    alike = defaultdict(list)
    for name, value, requested, notes in map(_draw_row, draws):
        alike[str(requested)].append([name, value, notes])
    for requested, rows in alike.items():
        yield indented(plain(requested, "dim"))
        yield indented(grid(rows), 4)


def _drawn_range(parameter: ParameterSummary) -> str:
    if not parameter.has_draws:
        return "not recorded"
    return (
        ""
        if parameter.drawn_low is None or parameter.requested in _BOOLEAN
        else f"{number(parameter.drawn_low)} to {number(parameter.drawn_high)}"
    )


def _draw_row(draw: DrawnValue) -> list[object]:
    value = draw.in_words(draw.value)
    notes = [
        draw.read_back is not None and f"read back {number(draw.read_back)}",
        draw.bucket and f"bucket {draw.bucket}",
        draw.frame is not None and f"at frame {draw.frame}",
    ]
    return [
        draw.parameter,
        f"{value} {draw.unit or ''}".strip(),
        plain(draw.requested, "dim"),
        ", ".join(n for n in notes if n),
    ]


def _split_line(split: SplitSummary) -> str:
    sides = "; ".join(f"{name} {index_list(episodes)}" for name, episodes in split.sides.items())
    if split.shared_groups is None:
        return f"{sides}: there are no {split.group} groups to compare"
    shared = ", ".join(split.shared_groups[:_LISTED]) + (" and more" if split.shared_groups[_LISTED:] else "")
    return f"{sides}: the sides share " + (
        f"{split.group} {shared}"
        if shared
        else f"no {'inferred ' * split.groups_inferred}{split.group} group"
    )


def _split_details(details: Details) -> Iterator[object]:
    if details.split is None:
        yield "No split is named, so none was compared. Name one with --train, --eval or --split."
        if details.appearance_episodes[1:]:
            yield f"Any split between {named('episode', details.appearance_episodes)} shares this appearance."
        return
    yield _split_line(details.split)
    if details.episode_index is not None:
        yield f"This episode is in {' and '.join(details.sides) or 'neither side'}."
    if details.appearance_sides:
        where = " and ".join(
            f"{side} ({named('episode', found)})" for side, found in details.appearance_sides.items()
        )
        shared = len(details.appearance_sides) > 1
        yield plain(f"Its appearance is {'shared by' if shared else 'only in'} {where}.", "bold red" * shared)


def _findings(findings: list[Finding]) -> Iterator[RenderableType]:
    if findings:
        yield heading("Findings")
        for finding in findings:
            yield from finding_lines(finding)
