"""What the originals have to offer: their runs, and the attempts that had an episode."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow.compute as pc

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.similarity.signatures import Signature
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.store import RunRecords

Key = tuple[str, int]
"""A run's id and an attempt's index. No edit changes it."""


@dataclass(frozen=True, eq=False)
class Original:
    """An original, or the edited dataset for the provenance that it already has."""

    catalog: Catalog
    is_target: bool = False

    @cached_property
    def runs(self) -> list[RunRecords]:
        """Without the copies that an earlier relink made, and with what a crash left pending settled."""
        provenance, links = self.catalog.provenance, self.catalog.links.table
        lost = links.filter(pc.field("episode_status") == "lost")["attempt"].combine_chunks()
        is_lost = pc.is_in(provenance.attempts["attempt"], lost)
        runs = []
        for records in provenance.records:
            status = records.attempts["episode_status"]
            settled = pc.if_else(pc.equal(status, "pending"), "saved", status)
            settled = pc.if_else(is_lost.slice(0, len(status)), "lost", settled)
            is_lost = is_lost.slice(len(status))
            if not records.run.copy_of:
                runs.append(replace(records, attempts=with_columns(records.attempts, episode_status=settled)))
        return runs

    @cached_property
    def scenes(self) -> dict[int, int]:
        """For each attempt, a hash of all that says which scene it was."""
        rows = self.catalog.table("""
            SELECT attempt, hash(collector, seed, outcome, task, grouped, exact) AS scene
            FROM attempts JOIN runs USING (run_id)
            LEFT JOIN (SELECT attempt, bit_xor(hash(name, scene)) AS grouped FROM groups GROUP BY ALL)
                USING (attempt)
            LEFT JOIN draw_hashes(draws) USING (attempt)
            WHERE seed NOT NULL AND seed_scope = 'attempt'
        """)
        return dict(zip(*rows.to_pydict().values(), strict=True))


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """An attempt that one of the edited dataset's episodes may have come from."""

    key: Key
    original: Original
    attempt: int
    episode: int | None
    """Its episode in the original."""
    fingerprint: str
    signature: Signature = field(default_factory=dict)
    """As the recorder stored it."""

    @property
    def scene(self) -> int | Key:
        """Equal for attempts that nothing but their run tells apart."""
        return self.original.scenes.get(self.attempt, self.key)

    def __str__(self) -> str:
        return f"attempt {self.key[1]} of run {self.key[0]}"


def candidates(original: Original) -> Iterator[Candidate]:
    rows = original.catalog.table("""
        SELECT coalesce(copy_of, run_id), attempt_index, attempt, links.episode_index,
            fingerprint, frame_signature
        FROM recorded_attempts JOIN links USING (attempt) JOIN runs USING (run_id)
        WHERE links.episode_status <> 'lost' ORDER BY attempt
    """)
    # In the edited dataset an index proves nothing: only a recorded fingerprint counts there.
    found = {} if original.is_target else original.catalog.dataset.fingerprints
    for run_id, index, attempt, episode, recorded, signature in zip(*rows.to_pydict().values(), strict=True):
        if fingerprint := recorded or found.get(episode):
            yield Candidate((run_id, index), original, attempt, episode, fingerprint, dict(signature or ()))


def merged_runs(originals: list[Original]) -> dict[str, tuple[RunRecords, Original]]:
    """Each run once. The parts of a split all have it, and a copy made while it recorded has less of it."""
    runs: dict[str, tuple[RunRecords, Original]] = {}
    for original in originals:
        for records in original.runs:
            known, holder = runs.setdefault(records.run.run_id, (records, original))
            if not _same_run(known, records):
                raise AuditError(
                    f"{holder.catalog.dataset.root} and {original.catalog.dataset.root} hold different runs "
                    f"under one id, {records.run.run_id}"
                )
            if len(records.attempts) > len(known.attempts):
                runs[records.run.run_id] = records, original
    return runs


def _same_run(first: RunRecords, second: RunRecords) -> bool:
    shared = min(len(first.attempts), len(second.attempts))
    seeds = [records.attempts["seed"].slice(0, shared) for records in (first, second)]
    facts = [(records.run.collector, records.run.started_at) for records in (first, second)]
    return facts[0] == facts[1] and bool(seeds[0].equals(seeds[1]))
