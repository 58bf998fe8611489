"""The observation contract: what each number of a vector feature means.

A stored value is `scale * clip(value + noise)`, the order in which mjlab and Isaac Lab apply them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, model_validator

from dr_audit.schemas.base import Model
from dr_audit.schemas.distributions import Normal, Positive, Uniform

# Far above any real vector; a contract is input, and is unfolded element by element.
MAX_WIDTH = 1_000_000

Name = Annotated[str, Field(min_length=1)]
Size = Annotated[int, Field(gt=0, le=MAX_WIDTH)]
Limits = tuple[FiniteFloat, FiniteFloat]
Factors = FiniteFloat | list[FiniteFloat]
ActionForm = Literal["raw", "clipped", "target"]
HistoryInit = Literal["zeros", "repeat"]
HistoryLayout = Literal["by_segment", "by_frame"]
HistoryOrder = Literal["oldest_first", "newest_first"]


class Segment(Model):
    """Neighbouring values of a vector that mean one thing."""

    name: Name
    width: Size
    """How many values it has in one frame of history."""
    elements: list[Name] | None = None
    """A name for each of them, in order."""
    unit: str | None = None
    """Before `scale`."""
    frame: str | None = None
    """The frame of reference, such as `body` or `world`."""
    quaternion_order: Literal["wxyz", "xyzw"] | None = None
    """Set if the values are quaternions."""
    unit_length: bool = False
    """The values are a direction, such as projected gravity."""
    noise: Uniform | Normal | None = None
    """Added to each value, first."""
    clip: Limits | None = None
    """Low and high, applied after `noise` and before `scale`."""
    scale: Factors = 1.0
    """One factor, or one for each element."""
    history: Size = 1
    """How many frames it holds, the present one included."""
    history_init: HistoryInit | None = None
    """What stands for the frames before an episode's first: zeros, or that first frame."""
    previous_action: ActionForm | None = None
    """Set if it is the previous row's action: which form of it."""
    command: bool = False
    """The policy is meant to see it, even if it was drawn at random."""
    gripper: bool = False
    privileged: bool = False
    """Only a simulator can supply it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for field, values in (("elements", self.elements), ("scale", self.scale)):
            if isinstance(values, list) and len(values) != self.width:
                raise ValueError(f"{self.name} has width {self.width}, but {len(values)} in {field}")
        _require_distinct(self.elements or [], f"elements of {self.name}")
        if self.quaternion_order and self.width % 4:
            raise ValueError(f"{self.name} holds quaternions, so its width cannot be {self.width}")
        if self.command and self.privileged:
            raise ValueError(f"{self.name} cannot be both a command and privileged")
        _require_invertible(self.clip, self.scale)
        return self

    @property
    def element_names(self) -> list[str] | None:
        is_one_quaternion = self.quaternion_order and self.width == 4
        return self.elements or (list(self.quaternion_order or "") if is_one_quaternion else None)


class Vector(Model):
    """One feature, as its segments in order."""

    segments: Annotated[list[Segment], Field(min_length=1)]
    history_layout: HistoryLayout = "by_segment"
    """`by_segment`: all of one segment's frames, then the next segment's. `by_frame`: whole frames."""
    history_order: HistoryOrder = "oldest_first"
    privileged: bool = False
    """The feature is for a critic or a teacher, and the policy does not observe it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_distinct((segment.name for segment in self.segments), "segments")
        if self.width > MAX_WIDTH:
            raise ValueError(f"a width of {self.width:,} is past the limit of {MAX_WIDTH:,}")
        return self

    @property
    def width(self) -> int:
        return sum(segment.width * segment.history for segment in self.segments)

    def with_history(
        self,
        length: int,
        init: HistoryInit | None = None,
        *,
        layout: HistoryLayout = "by_segment",
        order: HistoryOrder = "oldest_first",
    ) -> "Vector":
        """The same with `length` frames of every segment."""
        history = {"history": length, "history_init": init}
        segments = [Segment.model_validate(dict(segment) | history) for segment in self.segments]
        return Vector(
            segments=segments, history_layout=layout, history_order=order, privileged=self.privileged
        )

    def positions(self) -> list[tuple[Segment, NDArray[np.intp]]]:
        """Each segment with its places in the vector, as `[age, element]`. Age 0 is the present frame."""
        direction = -1 if self.history_order == "oldest_first" else 1
        blocks = [(i, age) for i, segment in enumerate(self.segments) for age in range(segment.history)]
        if self.history_layout == "by_frame":
            blocks.sort(key=lambda block: direction * block[1])
        else:
            blocks.sort(key=lambda block: (block[0], direction * block[1]))
        places = [np.empty((segment.history, segment.width), np.intp) for segment in self.segments]
        start = 0
        for i, age in blocks:
            places[i][age] = np.arange(start, start := start + self.segments[i].width)
        return list(zip(self.segments, places, strict=True))


class Action(Model):
    """An action's three forms: `raw` from the policy, `clipped`, and `target = offset + scale * clipped`."""

    feature: Name = "action"
    stored: ActionForm = "raw"
    """The form that the feature holds."""
    clip: Limits | None = None
    scale: Factors = 1.0
    offset: Factors = 0.0
    """Such as the default joint positions."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _require_invertible(self.clip, self.scale)
        return self


class View(Model):
    """What a camera gives."""

    width: Size | None = None
    height: Size | None = None
    depth: bool = False
    unit: Literal["m", "mm"] | None = None
    """Of depth."""


class Contract(Model):
    """What a policy is fed and what it gives back. Whatever is left out is not declared."""

    features: dict[Name, Vector] = {}
    """By feature key."""
    action: Action | None = None
    """How the forms of an action relate. Left out, they are all the feature `action` as it is stored."""
    cameras: dict[Name, View] | None = None
    """Every camera, by feature key."""
    fps: Positive | None = None

    def observed(self) -> dict[str, Vector]:
        """The features that the policy observes."""
        action = (self.action or Action()).feature
        return {
            key: vector
            for key, vector in self.features.items()
            if not vector.privileged and key != action and key.split(".")[0] not in ("action", "next")
        }

    def misfits(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, str]:
        """By feature key, why its declaration does not fit features of these shapes."""
        widths = {key: prod(shape) for key, shape in shapes.items()}
        action = self.action or Action()
        found = {}
        for key, vector in self.features.items():
            previous = [segment for segment in vector.segments if segment.previous_action]
            if key not in widths:
                found[key] = f"the contract declares {key}, which is not a feature"
            elif vector.width != widths[key]:
                found[key] = f"the segments of {key} add up to {vector.width:,}, not its {widths[key]:,}"
            elif previous and action.feature in widths:
                total = sum(s.width for s in previous if s.previous_action == previous[0].previous_action)
                if total % widths[action.feature]:
                    found[key] = (
                        f"the previous action in {key} has {total:,} values, "
                        f"but {action.feature} has {widths[action.feature]:,}"
                    )
        for name, factors in (("scale", action.scale), ("offset", action.offset)):
            if isinstance(factors, list) and len(factors) != widths.get(action.feature, len(factors)):
                found.setdefault(
                    action.feature,
                    f"the action's {name} has {len(factors):,} values, "
                    f"but {action.feature} has {widths[action.feature]:,}",
                )
        return found


def _require_distinct(names: Iterable[str], what: str) -> None:
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"two {what} are named {twice[0]}")


def _require_invertible(clip: Limits | None, scale: Factors) -> None:
    if clip and clip[0] >= clip[1]:
        raise ValueError(f"the low end of clip ({clip[0]:g}) is not below its high end ({clip[1]:g})")
    if not np.all(scale):
        raise ValueError("a scale of 0 leaves nothing of a value")
