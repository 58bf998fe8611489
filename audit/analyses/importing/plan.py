"""The runs that a dataset should have after an import. Working them out writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from dr_audit.audit.analyses.importing import additions
from dr_audit.audit.analyses.importing.runs import LinkedRun, as_run, named, same_content
from dr_audit.audit.analyses.importing.sources import Source, reading
from dr_audit.audit.analyses.importing.ties import Ties
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation import text
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.source_records import SourceRecords, attempt_table
from dr_audit.schemas.records import Import

# The kind of the run that stands for episodes of which only the dataset itself says anything.
_EPISODES = "episodes"


@dataclass(frozen=True)
class Plan:
    written: list[LinkedRun]
    dropped: list[LinkedRun]
    replaced: list[str]
    """The sources whose attempts are dropped."""
    episodes: set[int]
    """All that have an attempt afterwards."""


def plan_import(catalog: Catalog | None, sources: Sequence[Source], ties: Ties) -> Plan:
    dataset = catalog.dataset if catalog else None
    present = list(_present_runs(catalog)) if catalog else []
    earlier = [run for run in present if run.records.run.imported]
    recorded = {episode for run in present if not run.records.run.imported for episode in run.episode_set}
    facts, fresh = additions.added_to(earlier), []
    for number, source in enumerate(sources):
        run = _run_of(source, number, dataset, ties)
        if source.kind.describes_episodes and run.episode_set - recorded:
            facts[source.kind.name] = additions.all_of(run, source.kind.name, source.kind.infers)
        elif taken := run.episode_set & recorded:
            raise AuditError(
                f"{source.path} describes {text.named('episode', taken)}, whose provenance was recorded "
                "and is never replaced"
            )
        else:
            fresh.append(run)
    own = [additions.without_additions(run) for run in earlier if run.origin.kind != _EPISODES]
    superseded = [any(_supersedes(new, run) for new in fresh) for run in own]
    runs = [run for run, gone in zip(own, superseded, strict=True) if not gone] + fresh
    owned = recorded.union(*(run.episode_set for run in runs))
    if dataset and (unowned := sorted(set().union(*(each.episodes for each in facts.values())) - owned)):
        runs.append(_bare_run(dataset, unowned))
    # What was written down comes before what is inferred.
    for each in sorted(facts.values(), key=lambda each: (each.inferred, each.kind)):
        runs = [additions.with_facts(run, each) for run in runs]
    _require_added(sources, runs)
    same = [[same_content(run.records, old.records) for old in earlier] for run in runs]
    written = (named(run) for run, row in zip(runs, same, strict=True) if not any(row))
    dropped = [old for at, old in enumerate(earlier) if not any(row[at] for row in same)]
    gone = {run.records.run.run_id for run, is_gone in zip(own, superseded, strict=True) if is_gone}
    return Plan(
        written=list({run.records.run.run_id: run for run in written}.values()),
        dropped=dropped,
        replaced=list(dict.fromkeys(run.origin.source for run in dropped if run.records.run.run_id in gone)),
        episodes=owned.union(*(run.episode_set for run in runs)),
    )


def _present_runs(catalog: Catalog) -> Iterator[LinkedRun]:
    links, start = catalog.links.table, 0
    rows = pc.index_in(catalog.provenance.attempts["attempt"], links["attempt"].combine_chunks())
    episodes = links["episode_index"].take(rows).combine_chunks()
    for records in catalog.provenance.records:
        yield LinkedRun(records, episodes.slice(start, len(records.attempts)))
        start += len(records.attempts)


def _run_of(source: Source, number: int, dataset: Dataset | None, ties: Ties) -> LinkedRun:
    tied = {record.row: tie for record, tie in ties.episodes.items() if record.source == number}
    doubtful = {record.row for record in ties.doubts if record.source == number}
    with reading(source.path):
        return as_run(
            source.records, Import(kind=source.kind.name, source=source.name), dataset, tied, doubtful
        )


def _bare_run(dataset: Dataset, episodes: list[int]) -> LinkedRun:
    records = SourceRecords("unknown", attempt_table(episode_index=episodes))
    origin = Import(kind=_EPISODES, source=dataset.root.name)
    return as_run(records, origin, dataset, {row: (e, "content") for row, e in enumerate(episodes)})


def _supersedes(new: LinkedRun, old: LinkedRun) -> bool:
    """The same episodes; or where one has none to go by, a source of the same name or the same attempts."""
    if new.episode_set and old.episode_set:
        return bool(new.episode_set & old.episode_set)
    names = {(run.origin.kind, run.origin.source, run.records.run.collector) for run in (new, old)}
    ours, theirs = (set(run.records.attempts["seed"].drop_null().to_pylist()) for run in (new, old))
    # Each worker and each task may write a file of the same name.
    if len(names) == 1 and (ours & theirs or not ours or not theirs):
        return True
    attempts = [run.records.attempts.select(["seed", "outcome", "frame_count"]) for run in (new, old)]
    values = [run.records.draws.select(["attempt_index", "value", "label"]) for run in (new, old)]
    has_evidence = len(values[0]) or attempts[0]["seed"].null_count < len(attempts[0])
    return bool(has_evidence and attempts[0].equals(attempts[1]) and values[0].equals(values[1]))


def _require_added(sources: Sequence[Source], runs: Sequence[LinkedRun]) -> None:
    added = {addition.kind for run in runs for addition in run.origin.additions}
    for source in sources:
        if source.kind.describes_episodes and source.kind.name not in added:
            raise AuditError(f"the {source.kind.name} add nothing to what was imported from other sources")
