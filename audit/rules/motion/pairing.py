"""What the rules on action and state share: both, joint by joint and episode by episode."""

from dataclasses import dataclass

import numpy as np

from dr_audit.audit.foundation.arrays import Integers, Mask
from dr_audit.audit.rules import Audit, Subject
from dr_audit.audit.rules.integrity.common import ACTION
from dr_audit.audit.rules.integrity.moments import Moments, moments
from dr_audit.audit.rules.motion.joints import JOINTS, Joints, joints
from dr_audit.audit.rules.motion.response import CLOSE, FEWEST_ROWS, Response, response

DAMAGE = ("rows-repeated", "non-finite", "column-shape")


@dataclass(frozen=True)
class Motion:
    """The moments have the response's episodes, and an element for each joint."""

    joints: Joints
    response: Response
    state: Moments
    action: Moments

    @property
    def judged(self) -> Mask:
        """By joint and episode. A gripper is often commanded in another way than it is measured."""
        return self.response.moves & ~self.response.switches

    def mostly(self, hits: Mask) -> Mask:
        """The episodes in which this holds for most of the judged joints."""
        return np.asarray(2 * (hits & self.judged).sum(axis=0) > self.judged.sum(axis=0))

    def episodes(self, chosen: Mask) -> list[int]:
        episodes: list[int] = self.response.episodes[chosen].tolist()
        return episodes


def _motion(audit: Audit) -> Motion | None:
    paired = audit.shared(joints)
    found = paired and response(audit)
    if not paired or not found or not {paired.state_column, ACTION} <= moments(audit).keys():
        return None

    def narrowed(whole: Moments, elements: Integers) -> Moments:
        kept = whole.counts >= FEWEST_ROWS
        if kept.all() and np.array_equal(elements, range(whole.mean.shape[1])):
            return whole
        episodes, counts, *matrices = (each[kept] for each in vars(whole).values())
        return Moments(episodes, counts, *(matrix[:, elements] for matrix in matrices))

    state, action = moments(audit)[paired.state_column], moments(audit)[ACTION]
    return Motion(paired, found, narrowed(state, paired.in_state), narrowed(action, paired.in_action))


def motion_of(audit: Audit) -> Motion:
    found = audit.shared(_motion)
    assert found is not None, "the rule is about motion"
    return found


def _moves(audit: Audit) -> bool:
    return bool((found := audit.shared(_motion)) and found.response.moves.any())


def _follows(audit: Audit) -> bool:
    found = motion_of(audit)
    return bool(found.mostly(np.maximum(found.response.as_position, found.response.as_step) > CLOSE).any())


def _commands_positions(audit: Audit) -> bool:
    found = motion_of(audit)
    return bool(found.mostly(found.response.as_position > CLOSE).mean() > 0.5)


MOTION = (JOINTS, Subject(f"no episode of {FEWEST_ROWS} rows in which the state moves", _moves))
FOLLOWED = (*MOTION, Subject("the state does not follow the action joint by joint", _follows))
POSITIONS = (*MOTION, Subject("the actions are not positions of the state's joints", _commands_positions))
