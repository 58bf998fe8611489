"""Which element of the action commands which element of the state."""

import math
import re
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.analyses.series import GRIPPER_NAME
from dr_audit.audit.foundation.arrays import Integers, Mask
from dr_audit.audit.rules import Audit, Subject
from dr_audit.audit.rules.integrity.common import ACTION, state_column
from dr_audit.audit.sources.dataset import Dataset

# Every joint is compared with every other, and no robot has more.
MOST_JOINTS = 128
_WORD = re.compile(r"[a-z]+|\d+")
_QUANTITIES = {"pos", "position", "vel", "velocity", "delta", "target", "cmd", "command", "action", "state"}


@dataclass(frozen=True)
class Joints:
    """Parallel lists, with an entry for each element that both vectors have."""

    state_column: str
    in_state: Integers
    in_action: Integers
    names: list[str]
    are_named: bool
    """False where only their position pairs them, so that they may well mean different things."""

    @property
    def grippers(self) -> Mask:
        return np.array([bool(GRIPPER_NAME.search(name)) for name in self.names])


def element_names(dataset: Dataset, column: str) -> list[str]:
    feature = dataset.info.features[column]
    return feature.element_names or [f"[{place}]" for place in range(math.prod(feature.shape))]


def joints(audit: Audit) -> Joints | None:
    dataset = audit.dataset
    state, features = state_column(dataset), dataset.info.features
    if state is None or ACTION not in dataset.value_columns or ACTION not in features:
        return None
    if "float" not in features[ACTION].dtype or len(features[ACTION].shape) > 1:
        return None
    pairs = _namesakes(features[state].element_names or [], features[ACTION].element_names or [])
    names, width = element_names(dataset, state), math.prod(features[ACTION].shape)
    # One name in common, such as the gripper's, says nothing about the rest.
    if not (are_named := len(pairs) > 1):
        pairs = [(place, place) for place in range(min(width, len(names)))]
    if not 0 < len(pairs) <= MOST_JOINTS:
        return None
    in_state, in_action = np.array(pairs).T
    return Joints(state, in_state, in_action, [names[place] for place in in_state], are_named)


def _namesakes(state: list[str], action: list[str]) -> list[tuple[int, int]]:
    """`elbow.vel` commands `elbow.pos`, unless the state has an `elbow.vel` too."""
    places: dict[str | tuple[str, ...], int] = {}
    for place, name in enumerate(state):
        places.setdefault(name, place)
        places.setdefault(_stem(name), place)
    found = (places.get(name, places.get(_stem(name))) for name in action)
    commands = {place: command for command, place in reversed(list(enumerate(found))) if place is not None}
    return sorted(commands.items())


def _stem(name: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(name.lower()) if word not in _QUANTITIES)


JOINTS = Subject("no action to compare with a state", lambda audit: audit.shared(joints))
