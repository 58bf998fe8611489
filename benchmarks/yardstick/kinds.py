"""The register of what can be planted in a dataset."""

from collections.abc import Callable
from dataclasses import dataclass, field

ANY, PART, WHOLE, FEW = ("few", "half", "all"), ("few", "half"), ("all",), ("few",)


@dataclass(frozen=True)
class Kind:
    name: str
    stage: str
    """`reset` and `frames` are planted in each take that is hit, `files` in the finished dataset."""
    plant: Callable
    extents: tuple[str, ...] = ANY
    needs: Callable = lambda family: True
    settings: dict = field(default_factory=dict)
    """Changes to the family."""
    split: Callable | None = None
    """Gives the split's options from the number of episodes."""
    copies: bool = False
    """Episodes of the second half repeat those of the first, which a finding may name too."""
    neighbours: bool = False
    """The episode after each is involved, and may be named too."""
    spreads: bool = False
    """Any other episode may suffer from it, and be named too."""
    episodes: int = 16
    healthy: bool = False
    """A look-alike, which no rule should warn of."""


KINDS = {}


def kind(stage, extents=ANY, **options):
    """Registers a function under its own name."""

    def register(plant):
        name = plant.__name__.replace("_", "-")
        KINDS[name] = Kind(name, stage, plant, extents, **options)
        return plant

    return register


def second_half(episodes):
    return {"eval": f"{episodes // 2}:{episodes}"}
