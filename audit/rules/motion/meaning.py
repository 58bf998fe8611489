"""An action and a state that disagree on what an element means."""

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import named, number, some
from dr_audit.audit.rules import Audit, Finding, Results, examples, noted, rule
from dr_audit.audit.rules.integrity.moments import Moments
from dr_audit.audit.rules.motion.pairing import DAMAGE, MOTION, POSITIONS, Motion, motion_of
from dr_audit.audit.rules.motion.response import CLOSE
from dr_audit.audit.rules.observations.declared import declarations

_NORMALIZED_RANGES = ((-1, 1), (0, 1), (-100, 100), (0, 100))


@rule("integrity", about=POSITIONS, caused_by=(*DAMAGE, "action-joint-order"))
def action_unit(audit: Audit) -> Results:
    """The joints follow their actions, but the two are in different units.

    One is in degrees and the other in radians, or one is normalized. Code that takes an action for a
    position, such as a replay or a relative action, then sends the robot elsewhere. A gripper may have its
    own unit, and so may the whole action if a contract declares it, or if it is a scaled offset from a pose.

    Remedy: convert the one that is not in the robot's unit. If every episode is meant to be so, declare the
    action in a contract.
    """
    found = motion_of(audit)
    state, action = found.state, found.action
    with np.errstate(all="ignore"):
        scale = np.sqrt(action.variance / state.variance).T
        apart = (np.abs(action.mean - state.mean) > np.median(state.high - state.low, axis=0)).T
    following = found.judged & (found.response.as_position > 0.5)
    off = following & ~found.response.tracks & ((scale > 3) | (scale < 1 / 3) | apart)
    same = found.mostly(found.response.tracks)
    if same.sum() >= max(2, len(same) / 10):
        # Half of the joints are enough beside episodes in which the same joints agree.
        usually = (found.response.tracks[:, same].mean(axis=1) > 0.5)[:, None]
        other = (2 * (off & usually).sum(axis=0) >= found.judged.sum(axis=0).clip(1)) & ~same
        if other.sum() < 2 and (off & usually).sum(axis=0)[other].sum() < 2:
            return
    elif 2 * found.mostly(off & (found.response.as_position > CLOSE)).sum() > len(same) and _is_foreign(
        audit, found, scale, off
    ):
        other = ~same & following.any(axis=0)
    else:
        return
    if episodes := found.episodes(other):
        yield Finding(
            severity="warning",
            message=f"the action is in another unit than the state in {named('episode', episodes)}",
            episodes=episodes,
            evidence=examples(
                f"{name}: the action goes from {_span(action, other, at)}, "
                f"the state from {_span(state, other, at)}"
                for at, name in enumerate(found.joints.names)
                if off[at, other].any()
            ),
        )


def _is_foreign(audit: Audit, found: Motion, scale: Floats, off: Mask) -> bool:
    """Whether a unit that all episodes share is more than the gain with which a policy's output is scaled."""
    if any(each.contract.action for each in declarations(audit)):
        return False
    state, action, concerned = found.state, found.action, off.any(axis=1)
    # Within one short reach, anything rises with anything else.
    fits = [
        np.corrcoef([np.append(each.low[:, at], each.high[:, at]) for each in (state, action)])[0, 1]
        for at in np.flatnonzero(concerned)
    ]
    if not np.min(fits) > 0.9:
        return False
    low, high = action.low.min(axis=0)[concerned], action.high.max(axis=0)[concerned]
    fills_a_range = any(
        (np.abs([low - least, high - most]) < 0.2 * (most - least)).all()
        for least, most in _NORMALIZED_RANGES
    )
    # Normalizing gives each joint a factor of its own.
    factors = [np.median(scale[at, off[at]]) for at in np.flatnonzero(concerned)]
    # No policy's raw output runs to 100.
    is_one_gain = max(factors) < 1.3 * min(factors) and high.max() < 50
    return not 0.5 < np.median(factors) < 12 or (fills_a_range and not is_one_gain)


def _span(found: Moments, chosen: Mask, element: int) -> str:
    return f"{number(found.low[chosen, element].min())} to {number(found.high[chosen, element].max())}"


@rule("integrity", about=MOTION, caused_by=DAMAGE)
def action_joint_order(audit: Audit) -> Results:
    """An element of the action moves another joint than the one of its name.

    The action and the state list their joints in different orders, so code that goes by the names commands
    the wrong motors. Where the elements have no names, only episodes that differ from the rest are reported.

    Remedy: put the columns in the order of their names in `meta/info.json`, or correct the names.
    """
    found = motion_of(audit)
    seen, names = found.response, found.joints.names
    in_order = (seen.tracks | seen.steps) & (seen.follower == np.arange(len(names))[:, None])
    travel, asked = ((each.high - each.low).T for each in (found.state, found.action))
    wrong, lines = np.zeros(len(seen.episodes), bool), {}
    for joint in np.flatnonzero(seen.misplaced.any(axis=1)):
        other = np.bincount(seen.follower[joint, seen.misplaced[joint]]).argmax()
        crossed = seen.follower[joint] == other
        # Some other action must move this joint in turn, unless that action and this joint are both idle.
        idle = (travel[joint] < 0.05 * travel[other]) & (asked[other] < 0.05 * asked[joint])
        crossed &= (seen.follower == joint).any(axis=0) | idle
        straight = (in_order[joint] | in_order[other]) & ~crossed
        # Among many episodes in which a joint follows nothing, a few fit another action by chance.
        explained = (crossed | straight)[seen.moves[other] | crossed].mean() > 0.9
        sure = 2 * (seen.misplaced[joint] & crossed).sum() > crossed.sum()
        if explained and sure and (found.joints.are_named or straight.sum() > 1):
            wrong |= crossed
            lines[names[joint]] = f"the action {names[joint]} moves {names[other]}"
    if episodes := found.episodes(wrong):
        yield Finding(
            severity="warning",
            message=f"the actions of {some(lines)} move other joints in {named('episode', episodes)}",
            episodes=episodes,
            evidence=examples(lines.values()),
        )


@rule("integrity", about=MOTION, caused_by=(*DAMAGE, "action-joint-order"))
def joint_zero(audit: Audit) -> Results:
    """A joint's state is exactly 0 through an episode in which it is commanded to move, or the reverse.

    Nothing supplied that value, and the recorder filled in a zero. A policy cannot see the joint, or never
    learns to move it. A joint that is neither commanded nor moves is only unused, and is not reported.

    Remedy: check that the robot reports the joint under the name that the recorder asks for, and record the
    episodes again.
    """
    found = motion_of(audit)
    seen, notes = found.response, {}
    follows = seen.tracks | (seen.as_step > CLOSE)
    for what, stored, other, evident in (
        ("state", found.state, found.action, follows),
        ("action", found.action, found.state, seen.tracks),
    ):
        zero, travel = ((stored.low == 0) & (stored.high == 0)).T, (other.high - other.low).T
        for joint in np.flatnonzero(zero.any(axis=1)):
            if zero[joint].all():
                # Only the other joints can show that the two vectors go together, and how far joints travel.
                usual = travel[evident & found.judged]
                trusted = found.joints.are_named and len(usual) >= max(found.judged.sum() / 2, 1)
            else:
                usual = travel[joint, evident[joint] & seen.moves[joint]]
                trusted = len(usual) > 0.7 * (~zero[joint]).sum() and not seen.switches[joint].mean() > 0.5
            missing = (
                zero[joint] & (travel[joint] > 0.1 * np.median(usual)) if trusted else zero[joint] & False
            )
            if missing.sum() > zero[joint].sum() / 2:
                for episode in found.episodes(zero[joint] & (travel[joint] > 0)):
                    notes[episode] = f"the {what} of {found.joints.names[joint]} is 0 in every row"
    return noted(
        dict(sorted(notes.items())), "a joint that is in use is stored as 0 in {episodes}", "warning"
    )
