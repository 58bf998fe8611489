"""Seeds that nothing has used."""

from collections.abc import Iterable

from dr_audit.audit.catalog import Catalog
from dr_audit.schemas.plan import Seeds

# Far from where recordings and `lerobot-eval` count from, so that neither runs into a plan's seeds later.
_FIRST = _BLOCK = 1_000_000


class FreshSeeds:
    """Hands out runs of seeds. None is a seed or an appearance seed of a catalog, or in `reserved`."""

    def __init__(self, catalogs: Iterable[Catalog], reserved: Iterable[range]) -> None:
        query = f"""
            SELECT min(seed), max(seed)
            FROM (SELECT seed FROM attempts UNION ALL SELECT seed FROM groups)
            WHERE seed NOT NULL GROUP BY seed // {_BLOCK}
        """
        used = [row.values() for catalog in catalogs for row in catalog.rows(query)]
        self._used = sorted(
            [*((low, high) for low, high in used), *((r.start, r.stop - 1) for r in reserved)]
        )
        self._next = _FIRST

    def take(self, count: int) -> Seeds:
        for low, high in self._used:
            # With room for an earlier collection to go on.
            if low < self._next + count and self._next < (after := (high // _BLOCK + 1) * _BLOCK):
                self._next = after
        self._next += count
        return Seeds(start=self._next - count, stop=self._next)
