"""The text of `diff`."""

from collections import defaultdict
from collections.abc import Iterator, Sized
from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from dr_audit.audit.analyses.diff.results import Diff, Difference, EpisodeChanges
from dr_audit.audit.foundation.text import count, index_list, named
from dr_audit.audit.reports.console import facts, grid, heading, indented, plain

_LISTED = 40
_TABLE_WIDTH = 72
_KINDS = {"dataset": "", "contract": " (a contract)", "policy": " (a policy's config)"}
_STYLES = {"same": "bold green", "different": "bold red", "unverified": "bold yellow"}


def diff_text(diff: Diff) -> Iterator[RenderableType]:
    yield facts([("A", diff.a), ("B", diff.b + _KINDS[diff.b_kind])])
    for section, members in groupby(diff.differences, key=lambda difference: difference.section):
        differences = list(members)
        yield heading(section.capitalize())
        shown = differences[:_LISTED]
        short = [d for d in shown if len(d.subject + (d.a or "") + (d.b or "") + d.note) <= _TABLE_WIDTH]
        yield from _differences(short, [d for d in shown if d not in short])
        yield from map(indented, _unlisted(differences))
    if diff.drawn:
        yield heading("Draws")
        rows = ([d.parameter, d.a.text, d.b.text, f"{d.p_value:.2g}"] for d in diff.drawn[:_LISTED])
        yield indented(grid(rows, header=["parameter", "A", "B", "p"]))
        yield from map(indented, _unlisted(diff.drawn))
    if diff.episodes:
        yield heading("Episodes")
        yield indented(facts(_episodes(diff.episodes)))
    if diff.not_compared:
        yield heading("Not compared")
        by_reason = defaultdict(list)
        for each in diff.not_compared:
            by_reason[each.reason].append(each.subject)
        for reason, subjects in by_reason.items():
            more = f"; and {len(subjects) - 8:,} more" if subjects[8:] else ""
            yield indented(f"{'; '.join(subjects[:8])}{more}: {reason}")
    yield Text.assemble("\n", plain(diff.verdict.upper(), _STYLES[diff.verdict]), _tally(diff))


def _unlisted(entries: Sized) -> Iterator[str]:
    if len(entries) > _LISTED:
        yield f"and {len(entries) - _LISTED:,} more; --format json has them all"


def _differences(short: list[Difference], long: list[Difference]) -> Iterator[RenderableType]:
    """Short values side by side, and long ones A above B."""
    if short:
        rows = ([d.subject, _value(d.a), _value(d.b), plain(d.note, "dim")] for d in short)
        yield indented(grid(rows, header=["", "A", "B", ""]))
    for d in long:
        yield indented(Text.assemble(plain(d.subject), plain(f" ({d.note})" if d.note else "", "dim")))
        yield indented(facts([("A", _value(d.a)), ("B", _value(d.b))]), 4)


def _value(text: str | None) -> Text:
    return plain(text) if text else plain("none", "dim")


def _episodes(changes: EpisodeChanges) -> Iterator[tuple[str, str]]:
    remarks = [
        f"{len(pairs):,} {what}"
        for what, pairs in (
            ("under another index", changes.renumbered),
            ("only re-encoded", changes.reencoded),
        )
        if pairs
    ]
    yield "same", f"{changes.same:,}" + (f" ({', '.join(remarks)})" if remarks else "")
    if changes.removed:
        yield "removed", f"{len(changes.removed):,}: {named('episode', changes.removed)} of A"
    if changes.added:
        yield "added", f"{len(changes.added):,}: {named('episode', changes.added)} of B"
    by_what = defaultdict(list)
    for change in changes.changed:
        by_what[", ".join(change.what)].append(change)
    for what, alike in list(by_what.items())[:_LISTED]:
        moved = f" (in B: {index_list(c.b for c in alike)})" if any(c.a != c.b for c in alike) else ""
        frames = {change.frame for change in alike}
        start = f", from frame {alike[0].frame}" if len(frames) == 1 and alike[0].frame else ""
        yield "changed", f"{len(alike):,}: {named('episode', (c.a for c in alike))}{moved} in {what}{start}"
    rest = [change for alike in list(by_what.values())[_LISTED:] for change in alike]
    if rest:
        yield "changed", f"{len(rest):,} more, in other ways; --format json has them all"


def _tally(diff: Diff) -> str:
    parts = [count(len(diff.differences), "difference")] if diff.differences else []
    if changes := diff.episodes:
        counts: dict[str, Sized] = {
            "removed": changes.removed,
            "added": changes.added,
            "changed": changes.changed,
        }
        counts["re-encoded"] = changes.reencoded
        parts += [f"{count(len(each), 'episode')} {what}" for what, each in counts.items() if each]
    if diff.not_compared:
        parts.append(f"{len(diff.not_compared):,} not compared")
    return f": {', '.join(parts)}" if parts else ""
