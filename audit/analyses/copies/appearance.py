"""What the provenance says about two episodes with one trajectory: whether only their appearance differs."""

from collections.abc import Sequence
from typing import NamedTuple

from dr_audit.audit.analyses.copies.tracks import Ref
from dr_audit.audit.catalog import Catalog

_RECORDED = """
    SELECT episode_index, hash(scene, visual) AS appearance, physical AS rest, episodes.seed
    FROM episodes
    LEFT JOIN draw_hashes(episode_draws) USING (attempt)
    LEFT JOIN (SELECT attempt, scene FROM groups WHERE name = 'appearance') USING (attempt)
    WHERE attempt IS NOT NULL
"""


class Recorded(NamedTuple):
    appearance: int
    """A hash of the appearance group, and of the draws that only the cameras see."""
    rest: int | None
    """A hash of the other draws."""
    seed: int | None


class Appearances:
    def __init__(self, catalogs: Sequence[Catalog]) -> None:
        self.recorded = {
            Ref(position > 0, row.pop("episode_index")): Recorded(**row)
            for position, catalog in enumerate(catalogs)
            for row in catalog.rows(_RECORDED)
        }
        self._rest_varies = len({each.rest for each in self.recorded.values()}) > 1

    def only_appearance_varies(self, refs: Sequence[Ref], *, routine: bool) -> bool:
        """Whether the episodes have several appearances and nothing else tells them apart.

        Different seeds do, unless the draws show one scene or repeating a trajectory is `routine` here.
        """
        if not all(ref in self.recorded for ref in refs):
            return False
        appearances, rests, seeds = map(set, zip(*(self.recorded[ref] for ref in refs), strict=True))
        return len(appearances) > 1 and len(rests) == 1 and (routine or self._rest_varies or len(seeds) == 1)
