"""The provenance that an edited dataset should have. Working it out writes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from dr_audit.audit.analyses.relink import match
from dr_audit.audit.analyses.relink.match import Matches, match_episodes
from dr_audit.audit.analyses.relink.originals import Original, candidates, merged_runs
from dr_audit.audit.analyses.relink.records import Linker
from dr_audit.audit.analyses.relink.report import Link, RelinkedRun, RelinkReport
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.schemas.store import CLIPS_DIR, PROVENANCE_DIR, RunRecords, run_entries

_REMEDIES = {
    match.UNREADABLE: "Run `dr-audit check` to see the damage, repair it, and relink again.",
    match.UNKNOWN: "Name every dataset that went into this one with --from. An edit that changes values "
    "makes new episodes, which have no provenance.",
    match.OTHER_FRAMES: "They come from another run with the same motions and another appearance: name its "
    "dataset with --from too.",
    match.AMBIGUOUS: "Name only the originals that these episodes came from, or delete the episodes.",
}
_REMEDIES[match.AMBIGUOUS_BY_FRAMES] = _REMEDIES[match.AMBIGUOUS]


@dataclass(frozen=True)
class Plan:
    target: Catalog
    originals: list[Path]
    """Those that had an episode of the dataset."""
    runs: list[RunRecords]
    set_aside: list[str]
    """Ids of the dataset's present runs that describe none of its episodes."""
    report: RelinkReport


def plan_relink(
    dataset: str | Path, originals: Sequence[str | Path], progress: Progress = unreported
) -> Plan:
    """Raises AuditError if the job cannot be done at all."""
    target = open_catalog(dataset)
    named_once = {catalog.dataset.root: catalog for catalog in map(open_catalog, originals)}
    opened = [Original(catalog) for catalog in named_once.values()]
    _require_usable(target, list(named_once.values()))
    offered = [candidate for original in opened for candidate in candidates(original)]
    own, known = Original(target, is_target=True), {candidate.key for candidate in offered}
    offered += [candidate for candidate in candidates(own) if candidate.key not in known]
    matches = match_episodes(target.dataset, offered, progress)

    concerned = {candidate.key[0] for candidate in matches.attempts.values()}
    concerned |= {run_id for run_id, _ in matches.in_doubt if matches.attempts}
    used = [original for original in opened if concerned & {records.run.run_id for records in original.runs}]
    # An original comes whole. Of the dataset's own runs, those stay whose collection still has an episode.
    lineages = target.provenance.lineages
    staying = {lineages[run_id] for run_id in concerned & lineages.keys()}
    carried = {records.run.run_id for original in used for records in original.runs}
    carried |= {run_id for run_id, first in lineages.items() if first in staying}
    linker = Linker(target.dataset, matches, offered)
    runs = [
        (relinked, holder)
        for run_id, (records, holder) in merged_runs([*used, own]).items()
        if run_id in carried
        for relinked in linker.relinked(records, holder.catalog.dataset)
    ]
    set_aside = sorted(lineages.keys() - {records.run.run_id for records, _ in runs}) if runs else []
    stale = [run.run_id for run in target.provenance.runs if run.run_id in set_aside and not run.copy_of]
    report = RelinkReport(
        dataset=str(target.dataset.root),
        episodes=len(target.dataset.episodes),
        links=[
            Link(episode_index=episode, run_id=candidate.key[0], attempt_index=candidate.key[1])
            for episode, candidate in sorted(matches.attempts.items())
        ],
        runs=[_summary(records, holder) for records, holder in runs],
        findings=[*_unmatched(matches), *_notes(matches, target, opened, used, stale)],
    )
    return Plan(
        target, [s.catalog.dataset.root for s in used], [records for records, _ in runs], set_aside, report
    )


def _require_usable(target: Catalog, originals: list[Catalog]) -> None:
    root = target.dataset.root
    written = [(root / folder).resolve() for folder in (PROVENANCE_DIR, CLIPS_DIR)]
    for catalog in [target, *originals]:
        if catalog.provenance.is_recording:
            raise AuditError(f"{catalog.dataset.root} is being recorded: relink when that has ended")
    for original in originals:
        other = original.dataset.root
        own = [(other / folder).resolve() for folder in (PROVENANCE_DIR, CLIPS_DIR)]
        if set(written) & set(own):
            raise AuditError(
                f"{root} and {other} are the same folder or share one, and an original is never changed. "
                "To bring a dataset's own provenance up to date, leave --from out."
            )
        if not original.provenance.runs:
            raise AuditError(
                f"{other} has nothing to carry over: {original.provenance.findings[0].message}. "
                "After several edits, name the dataset that was recorded."
            )
    if not all(path.is_relative_to(root) for path in written):
        raise AuditError(
            f"{root} links its provenance or clips to a folder outside it, which would be changed"
        )
    if not target.dataset.episodes:
        raise AuditError(f"{root} has no episodes")
    if not originals and not any(path.is_dir() for path in run_entries(root).values()):
        old = root.with_name(f"{root.name}_old")
        raise AuditError(f"name the original with --from{f', such as --from {old}' if old.is_dir() else ''}")


def _summary(records: RunRecords, holder: Original) -> RelinkedRun:
    attempts = records.attempts
    return RelinkedRun(
        run_id=records.run.run_id,
        source=str(holder.catalog.dataset.root),
        attempts=len(attempts),
        episodes=attempts["episode_index"].drop_null().to_pylist(),
        removed=len(attempts.filter(pc.field("episode_status") == "removed")),
    )


def _unmatched(matches: Matches) -> Iterator[Finding]:
    by_reason = defaultdict(list)
    for episode, reason in matches.unmatched.items():
        by_reason[reason].append(episode)
    for reason, episodes in by_reason.items():
        yield Finding(
            rule="unmatched",
            message=f"no provenance for {named('episode', episodes)}: {reason}",
            episodes=episodes,
            remedy=_REMEDIES[reason],
        )


def _notes(
    matches: Matches, target: Catalog, opened: list[Original], used: list[Original], stale: list[str]
) -> Iterator[Finding]:
    for original in opened:
        name = original.catalog.dataset.root.name
        for finding in [*original.catalog.provenance.findings, *original.catalog.links.findings]:
            if finding.severity == "error":
                yield Finding(
                    rule="original-faulty", severity="warning", message=f"in {name}, {finding.message}"
                )
        if original not in used and matches.attempts:
            yield Finding(rule="original-unused", severity="warning", message=f"no episode came from {name}")
    episodes_of = defaultdict(list)
    for episode, candidate in sorted(matches.attempts.items()):
        episodes_of[candidate.key].append(episode)
    if repeats := [episodes for episodes in episodes_of.values() if episodes[1:]]:
        yield Finding(
            rule="episode-repeated",
            severity="warning",
            message=f"the dataset holds {count(len(repeats), 'episode')} more than once",
            episodes=[episode for episodes in repeats for episode in episodes],
            evidence=[f"{named('episode', episodes)} are the same" for episodes in repeats[:5]],
        )
    if matches.unseen and any(not camera.is_depth for camera in target.dataset.cameras):
        message = f"{named('episode', matches.unseen)} matched by values alone: no frames could be compared"
        yield Finding(rule="frames-unseen", severity="warning", message=message, episodes=matches.unseen)
    if stale:
        message = f"provenance that describes none of these episodes is set aside: {', '.join(stale)}"
        yield Finding(rule="set-aside", severity="info", message=message)
