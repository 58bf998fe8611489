"""Comparing two datasets' attempts. One is known by its seed, draws and outcome, whatever its number."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dr_audit.audit.analyses.diff.results import Difference, Pair
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.text import count, named

_IDENTITY = "seed, draws or outcome"
# What else is recorded of an attempt, but for its place among the runs and episodes. Null where it has none.
_DETAILS = {
    "groups": "list_sort(nullif(r.groups, []))",
    "stages": "r.stage",
    "levels": "r.level",
    "tasks": "r.task",
    "failure reasons": "r.failure_reason",
    "metrics": "list_sort(nullif(map_entries(r.metrics), []))",
    "buckets": "buckets",
    "read-backs": "read_backs",
}
# 0 stands for none, and is also the hash of the number 0.
_HASHED = ", ".join(f'if({sql} IS NULL, 0, hash({sql}) | 1) AS "{name}"' for name, sql in _DETAILS.items())
_RECORDS = f"""
    WITH details AS (
        SELECT
            attempt,
            sum(hash(parameter, frame, bucket)) FILTER (bucket IS NOT NULL) AS buckets,
            sum(hash(parameter, frame, read_back)) FILTER (read_back IS NOT NULL) AS read_backs
        FROM draws WHERE bucket NOT NULL OR read_back NOT NULL GROUP BY ALL
    )
    SELECT a.episode_index, hash(r.seed, exact, r.outcome) AS "{_IDENTITY}", {_HASHED}
    FROM attempts a JOIN recorded_attempts r USING (attempt)
    LEFT JOIN draw_hashes(draws) USING (attempt) LEFT JOIN details USING (attempt)
"""


def compare_attempts(a: Catalog, b: Catalog, same: list[Pair]) -> Iterator[Difference]:
    """`same` has the episodes whose content is equal."""
    ours, theirs = a.table(_RECORDS), b.table(_RECORDS)
    shared = _shared(ours, theirs, _IDENTITY)
    if shared < max(len(ours), len(theirs)):
        query = "SELECT count(*) || ' ' || outcome FROM attempts GROUP BY outcome ORDER BY outcome DESC"
        yield Difference(
            section="provenance",
            subject="attempts",
            a=", ".join(a.column(query)) or None,
            b=", ".join(b.column(query)) or None,
            note=f"by seed, draws and outcome, {len(ours) - shared:,} are only in A and "
            f"{len(theirs) - shared:,} only in B",
        )
    differing = {name: n for name in _DETAILS if (n := shared - _shared(ours, theirs, _IDENTITY, name))}
    for name, attempts in differing.items():
        recorded = (np.count_nonzero(table[name]) for table in (ours, theirs))
        mine, yours = (f"in {count(n, 'attempt')}" if n else None for n in map(int, recorded))
        note = f"they differ in {attempts:,} of the {count(shared, 'attempt')} that both have"
        yield Difference(section="provenance", subject=name, a=mine, b=yours, note=note)
    yield from _of_equal_episodes(ours, theirs, same, [name for name in _DETAILS if name not in differing])


def _shared(ours: pa.Table, theirs: pa.Table, *columns: str) -> int:
    """How many rows pair off, one to one, as equal in these columns."""
    counted = [table.group_by(columns).aggregate([([], "count_all")]) for table in (ours, theirs)]
    both = counted[0].join(counted[1], list(columns), join_type="inner", right_suffix="_b")
    return int(np.minimum(both["count_all"], both["count_all_b"]).sum())


def _of_equal_episodes(
    ours: pa.Table, theirs: pa.Table, same: list[Pair], unreported: list[str]
) -> Iterator[Difference]:
    """The same records may be on both sides, and belong to other episodes."""
    mine, yours = ({row["episode_index"]: row for row in t.drop_null().to_pylist()} for t in (ours, theirs))
    by_note: dict[str, list[Pair]] = {}
    for pair in same:
        first, second = mine.get(pair.a), yours.get(pair.b)
        if first and second:
            if names := [name for name in (_IDENTITY, *unreported) if first[name] != second[name]]:
                by_note.setdefault(f"they differ in {names[0]}", []).append(pair)
        elif first or second:
            by_note.setdefault(f"only {'A' if first else 'B'} has their attempts", []).append(pair)
    for note, pairs in by_note.items():
        yield Difference(
            section="provenance",
            subject="records of equal episodes",
            a=named("episode", (pair.a for pair in pairs)),
            b=named("episode", (pair.b for pair in pairs)),
            note=note,
        )
