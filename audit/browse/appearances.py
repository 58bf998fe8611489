"""Appearance groups: what is in each."""

from dataclasses import dataclass

from dr_audit.audit.analyses.appearance_names import appearance_names
from dr_audit.audit.catalog import Catalog


@dataclass(frozen=True)
class AppearanceGroup:
    appearance: int
    seed: int | None
    attempts: int
    successes: int
    first_attempt: int
    episodes: list[int]


class AppearanceGroups:
    """The groups in order. There can be as many as attempts, so each is made when it is asked for."""

    def __init__(self, catalog: Catalog) -> None:
        appearance_names(catalog)  # worked out here, not while drawing
        self._table = catalog.table("""
            SELECT appearance, min(appearance_seed) AS seed, count(*) AS attempts,
                count(*) FILTER (outcome = 'success') AS successes, min(attempt) AS first_attempt,
                coalesce(list(episode_index) FILTER (episode_index IS NOT NULL), []) AS episodes
            FROM attempts WHERE appearance IS NOT NULL GROUP BY appearance ORDER BY appearance
        """)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, position: int) -> AppearanceGroup:
        (row,) = self._table.slice(position, 1).to_pylist()
        return AppearanceGroup(**row | {"episodes": sorted(row["episodes"])})
