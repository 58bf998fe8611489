"""An import from start to end: all of it is worked out first, and then written whole or not at all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dr_audit.audit.analyses.importing.declarations import with_declarations
from dr_audit.audit.analyses.importing.labels import carry_labels
from dr_audit.audit.analyses.importing.plan import Plan, plan_import
from dr_audit.audit.analyses.importing.report import ImportedSource, ImportReport
from dr_audit.audit.analyses.importing.runs import flat_columns
from dr_audit.audit.analyses.importing.sources import Source, read_sources
from dr_audit.audit.analyses.importing.ties import Record, Ties, tie
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.hub import is_hub_address
from dr_audit.audit.sources.dataset.locate import locate
from dr_audit.audit.sources.source_records import as_arrow
from dr_audit.audit.sources.writing import DRAFT_DIR, replace_runs, settle_runs, sole_writer
from dr_audit.schemas.store import PROVENANCE_DIR, WORK_DIR, run_entries

_ALONE = "To audit the attempts alone, import them into a new folder."


def import_sources(
    name: str,
    paths: Sequence[Path],
    kind: str | None,
    roles: Mapping[str, str],
    declare: Path | None,
    progress: Progress,
    *,
    dry_run: bool = False,
) -> ImportReport:
    root, is_new = _target(name, progress)
    entries = run_entries(root)
    catalog = None if is_new else _usable(open_catalog(name, progress))
    dataset = catalog.dataset if catalog and not catalog.dataset.is_provenance_alone else None
    if not paths and not dataset:
        raise AuditError(f"{name} has no episodes to import from: name a source with --from")
    paths = [root if path == Path(name) else path for path in paths] or [root]
    sources = read_sources(paths, kind, roles, dataset, progress)
    sources = with_declarations(sources, declare) if declare else sources
    ties = tie(dataset, sources, progress) if dataset else Ties()
    if dataset:
        _require_ties(dataset, sources, ties)
    progress("Preparing the provenance", 0, 1)
    plan = plan_import(catalog, sources, ties)
    untied = sorted(dataset.episodes.keys() - plan.episodes) if dataset else []
    report = ImportReport(
        dataset=str(root),
        episodes=len(dataset.episodes) if dataset else 0,
        tied=len(plan.episodes),
        untied=untied,
        sources=[_summary(source, number, ties) for number, source in enumerate(sources)],
        replaced=plan.replaced,
        findings=list(_findings(sources, ties, untied)),
    )
    if dry_run or not (plan.written or plan.dropped):
        return report
    progress("Writing the provenance", 0, 1)
    with sole_writer(root):
        if run_entries(root) != entries:
            raise AuditError(f"the provenance of {root} changed meanwhile: import again")
        return _write(root, plan, report)


def _target(name: str, progress: Progress) -> tuple[Path, bool]:
    """The folder, and whether it is new."""
    try:
        return locate(name, progress), False
    except AuditError:
        root = Path(name).expanduser().resolve()
        # A killed import leaves at most its drafts and its lock.
        files = (path for path in root.rglob("*") if not path.is_dir())
        theirs = any(not any(f.is_relative_to(root / ours) for ours in (DRAFT_DIR, WORK_DIR)) for f in files)
        if theirs or root.is_file() or is_hub_address(name):
            raise
        return root, True


def _usable(catalog: Catalog) -> Catalog:
    root = catalog.dataset.root
    if not root.is_dir() or not (root / PROVENANCE_DIR).resolve().is_relative_to(root):
        raise AuditError(f"{root} has no folder of its own to keep provenance in. {_ALONE}")
    if catalog.provenance.is_recording:
        raise AuditError(f"{root} is being recorded: import when that has ended")
    for finding in catalog.provenance.findings:
        if finding.rule == "provenance-unreadable":
            raise AuditError(f"the provenance that {root} has must be repaired first: {finding.message}")
    if catalog.value("""
        SELECT count(*) FROM attempts JOIN runs USING (run_id)
        WHERE episode_status = 'unmatched' AND imported IS NULL
    """):
        raise AuditError(f"{root} has recorded provenance that does not fit its episodes: relink it first")
    return catalog


def _require_ties(dataset: Dataset, sources: Sequence[Source], ties: Ties) -> None:
    if ties.episodes:
        return
    attempts = [source.records.attempts for source in sources]
    if ties.doubts:
        why = Counter(ties.doubts.values()).most_common(1)[0][0]
    elif any(source.records.values for source in sources):
        why = "none has the values of an episode"
    elif all(each["episode_index"].null_count == len(each) for each in attempts):
        why = "none states an episode's index or has its values, and a place in a file is no evidence"
        why += ". Name the column with --map episode_index=COLUMN" * (sources[0].kind.name == "table")
    else:
        why = "none was saved"
    raise AuditError(f"no record can be tied to an episode of {dataset.name}: {why}. {_ALONE}")


def _write(root: Path, plan: Plan, report: ImportReport) -> ImportReport:
    settle_runs(root)
    # Labels go first, since they change nothing until a run has their id.
    carried, lost = carry_labels(root, plan.dropped, plan.written)
    written = [run.records for run in plan.written]
    dropped = sorted({run.records.run.run_id for run in plan.dropped} - {each.run.run_id for each in written})
    replace_runs(root, written, dropped)
    for run_id in dropped:  # the file in its place is needed only to hide a run of another source
        (root / PROVENANCE_DIR / run_id).unlink()
    findings = report.findings
    if lost:
        message = f"{count(lost, 'labelled attempt')} cannot be found again by episode, seed or draws"
        remedy = "The labels stay stored, and come back if the earlier source is imported again."
        findings = [
            *findings,
            Finding(rule="labels-left", severity="warning", message=message, remedy=remedy),
        ]
    return report.model_copy(update={"written": True, "labels": carried, "findings": findings})


def _summary(source: Source, number: int, ties: Ties) -> ImportedSource:
    records = source.records
    groups = {
        name: zip(
            *(as_arrow(c).to_pylist() for c in (g.seed, g.label, g.index) if c is not None), strict=True
        )
        for name, g in records.groups.items()
    }
    return ImportedSource(
        source=str(source.path),
        kind=source.kind.name,
        inferred=source.kind.infers,
        attempts=len(records),
        outcomes=dict(Counter(records.attempts["outcome"].fill_null("unknown").to_pylist()).most_common()),
        seeds=len(records) - records.attempts["seed"].null_count,
        parameters=list(flat_columns(records.draws)),
        groups={name: len({key for key in keys if set(key) != {None}}) for name, keys in groups.items()},
        tied_by=Counter(by for record, (_, by) in ties.episodes.items() if record.source == number),
        notes=list(records.notes),
    )


def _findings(sources: Sequence[Source], ties: Ties, untied: list[int]) -> Iterator[Finding]:
    def described(record: Record) -> str:
        source = sources[record.source]
        (row,) = source.records.attempts.slice(record.row, 1).to_pylist()
        stated = [f"episode {row['episode_index']}"] * (row["episode_index"] is not None)
        stated += [count(row["frame_count"] or 0, "frame")] * (row["frame_count"] is not None)
        return ", ".join([f"{source.name}: {row['name'] or f'record {record.row}'}", *stated])

    by_reason = defaultdict(list)
    for record, why in sorted(ties.doubts.items()):
        by_reason[why].append(record)
    for why, records in by_reason.items():
        yield Finding(
            rule="record-untied",
            severity="error" if untied else "warning",
            message=f"{count(len(records), 'record')} cannot be tied to an episode: {why}",
            evidence=[described(record) for record in records[:EVIDENCE_LINES]],
        )
    if untied:
        yield Finding(
            rule="episode-untied",
            message=f"no record is tied to {named('episode', untied)}",
            episodes=untied,
            remedy="Name every source that went into the dataset with --from, or correct the source, and "
            "import again.",
        )
    yield from (Finding(rule="tie-assumed", severity="warning", message=note) for note in ties.notes)
