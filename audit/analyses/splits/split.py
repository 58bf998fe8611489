"""A split: which episodes are on which side, and what the eval side is claimed to show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Final, Literal, Self, get_args

from dr_audit.audit.catalog import Catalog
from dr_audit.schemas import APPEARANCE

Claim = Literal["in-distribution", "held-out", "ood"]
CLAIMS: tuple[Claim, ...] = get_args(Claim)

TRAIN: Final = "train"
EVAL: Final = "eval"
EXCLUDED: Final = "excluded"


@dataclass(frozen=True)
class Split:
    sides: Mapping[str, frozenset[int]]
    """Episodes by side: `train` first, then those that evaluate (none, with rollout seeds alone)."""
    source: str
    """Where the sides came from, for people to read."""
    claim: Claim = "in-distribution"
    claim_is_default: bool = True
    group: str = APPEARANCE
    hold_out: str | None = None
    """A SQL condition, as the user typed it."""
    eval_catalog: Catalog | None = None
    """If set, the `eval` side's episodes are this other dataset's."""
    eval_seeds: tuple[range, ...] = ()
    excluded: frozenset[int] = frozenset()
    """Episodes that were kept off both sides on purpose."""
    also_by_group: bool = False
    """One file claims held-out groups, and another something that does not imply it. Both are tested."""

    @property
    def by_group(self) -> bool:
        """Whether no group may be on two sides."""
        return self.also_by_group or (self.claim == "held-out" and self.hold_out is None)

    @property
    def by_appearance(self) -> bool:
        return self.by_group and self.group == APPEARANCE

    @property
    def train(self) -> frozenset[int]:
        return self.sides[TRAIN]

    @property
    def eval_sides(self) -> dict[str, frozenset[int]]:
        return {name: episodes for name, episodes in self.sides.items() if name != TRAIN}

    @property
    def eval_fraction(self) -> float:
        return 1 - len(self.train) / sum(map(len, self.sides.values()))

    def catalogs(self, catalog: Catalog) -> list[Catalog]:
        """The training dataset's catalog, then the eval dataset's if there is one."""
        return [catalog, self.eval_catalog] if self.eval_catalog else [catalog]

    def catalog_of(self, side: str, catalog: Catalog) -> Catalog:
        """Whose episodes a side holds, given the training dataset's catalog."""
        return self.eval_catalog if self.eval_catalog and side != TRAIN else catalog

    def sides_of(self, episode: int | None) -> list[str]:
        """The sides that hold an episode of the training dataset."""
        names = [TRAIN] if self.eval_catalog else self.sides
        return [name for name in names if episode in self.sides[name]]

    def moved(self, episodes: Iterable[int], to: str) -> Self:
        """The same split, with these episodes on the side `to` and no other."""
        moving = frozenset(episodes)
        sides = {name: members - moving for name, members in self.sides.items()}
        return replace(
            self,
            sides=sides | {to: sides.get(to, frozenset()) | moving},
            source="edited",
            excluded=self.excluded - moving,
        )
