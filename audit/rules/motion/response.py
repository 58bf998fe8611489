"""How the state answers the action in each episode, measured on a sample of its rows.

An action is a position to go to, or a step to take: a delta or a velocity. Both readings are measured.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Integers, Mask
from dr_audit.audit.rules import Audit, row_measure
from dr_audit.audit.rules.integrity.common import ACTION
from dr_audit.audit.rules.motion.joints import joints
from dr_audit.audit.sources.dataset import RowBatch

Values = NDArray[np.floating[Any]]

FEWEST_ROWS = 10
_SAMPLED_ROWS = 32
CLOSE = 0.8
"""A state that correlates so well with an action follows it."""


@dataclass(frozen=True)
class Response:
    """The last axis is the episode. One before it is the joint."""

    episodes: Integers
    moves: Mask
    """The state changes by more than its noise."""
    switches: Mask
    """It is a gripper, or its action has two values."""
    copies: Mask
    """The action equals the state to the bit."""
    as_position: Values
    """The correlation of the action with the next state."""
    as_step: Values
    """The correlation of the action with the state's change, into the row or out of it."""
    tracks: Mask
    """The state follows the action as a position, in the same unit."""
    steps: Mask
    """The state changes by the action, times a gain that all joints share."""
    lead: Values
    """The rows by which the action is ahead of the joints that track it. NaN if none does."""
    hindsight: Values
    """How many times better a row's own action explains its state than the action before it does."""
    step_hindsight: Values
    """The same, for the joints that take the action as a step. NaN if none does."""
    follower: Integers
    """The joint that answers this action best. It is the joint itself unless another is far better."""
    misplaced: Mask
    """That other joint follows this action closely, and not its own."""


def response(audit: Audit) -> Response | None:
    """Of the episodes that are long enough."""
    parts = [vars(part).values() for part in audit.measured(_respond) if part]
    return Response(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))) if parts else None


@row_measure
def _respond(audit: Audit, batch: RowBatch) -> Response | None:
    paired = audit.shared(joints)
    if paired is None or not {paired.state_column, ACTION} <= batch.values.keys():
        return None
    state, action = batch.series(paired.state_column), batch.series(ACTION)
    lengths = np.diff(batch.offsets)
    chosen = np.flatnonzero(lengths >= FEWEST_ROWS)
    if not len(chosen) or len(state) <= paired.in_state.max() or len(action) <= paired.in_action.max():
        return None
    steps = (lengths[chosen, None] - 3) * np.arange(_SAMPLED_ROWS) // _SAMPLED_ROWS
    rows = batch.offsets[chosen, None] + 2 + steps
    states = [state.take(rows + shift, axis=1)[paired.in_state] for shift in (-2, -1, 0, 1)]
    actions = [action.take(rows + shift, axis=1)[paired.in_action] for shift in (-1, 0, 1)]
    with np.errstate(all="ignore"):
        return _measured(np.array(batch.episodes)[chosen], states, actions, paired.grippers)


def _measured(episodes: Integers, states: list[Values], actions: list[Values], grippers: Mask) -> Response:
    """Each array is (joint, episode, row). The lists hold the rows around the sampled ones."""
    (_, before, state, after), (_, action, _) = states, actions
    step, command, position = after - state, _centred(action), _centred(after)
    spread, commanded = _dot(position, position), _dot(command, command)
    moves = (_dot(step, step) < spread) & (spread > 1e-8 * spread.max(axis=0))
    low, high = action.min(axis=-1, keepdims=True), action.max(axis=-1, keepdims=True)
    switches = grippers[:, None] | (((action == low) | (action == high)).all(axis=-1) & (commanded > 0))
    as_position = _cosine(command, position)
    into, out_of = _cosine(action, state - before), _cosine(action, step)
    as_step = np.maximum(into, out_of)
    stepping = moves & ~switches & (as_step > np.maximum(as_position, CLOSE))
    step_hindsight = np.exp(_mean(np.log((1.004 - out_of**2) / (1.004 - into**2)), stepping))
    tracks = moves & (as_position > CLOSE) & (_dot(miss := action - after, miss) < 0.5 * spread)
    lead, hindsight = _timing(states, actions, tracks & ~switches)

    follower, misplaced = _followers(action, after, commanded, ~tracks & ~switches, ~switches)
    # All joints share the gain from a step's command to its size, in whatever order they are.
    gain = np.sqrt(_total(_dot(step, step), ~switches) / _total(_dot(action, action), ~switches))
    scaled = action * gain[:, None]
    steps = _dot(miss := scaled - step, miss) < 0.4 * _dot(step, step)
    doubtful = ~tracks & ~switches & (as_position < CLOSE) & ~misplaced.any(axis=0)
    of_step, misplaced_step = _followers(scaled, step, _dot(scaled, scaled), doubtful, ~switches)
    by_step = (follower == np.arange(len(follower))[:, None]).all(axis=0)
    return Response(
        *(episodes, moves, switches, (action == state).all(axis=-1), as_position, as_step, tracks, steps),
        *(lead, hindsight, step_hindsight, np.where(by_step, of_step, follower), misplaced | misplaced_step),
    )


def _timing(states: list[Values], actions: list[Values], tracking: Mask) -> tuple[Values, Values]:
    (earlier, before, state, after), (previous, action, following) = states, actions
    # Noise in the state's own speed would shrink the lead, so the action's speed weighs the rows.
    pace, speed = following - previous, after - before
    tracking, ahead = tracking & (_cosine(_centred(pace), _centred(speed)) > 0.5), action - state
    # Sag under gravity misleads one estimate, and pushing against something the other.
    leads = [_mean(2 * _dot(ahead, each) / _dot(speed, each), tracking) for each in (pace, _centred(pace))]

    momentum = _centred(before - earlier)

    def beyond_momentum(values: Values) -> Values:
        values = _centred(values)
        return values - momentum * (_dot(values, momentum) / _dot(momentum, momentum))[..., None]

    change = beyond_momentum(state - before)
    pulls = (beyond_momentum(target - before) for target in (previous, action))
    by_previous, by_own = (1.01 - _cosine(change, pull).clip(0) ** 2 for pull in pulls)
    return np.maximum(*leads), np.exp(_mean(np.log(by_previous / by_own), tracking))


def _followers(
    action: Values, answer: Values, power: Values, doubtful: Mask, counted: Mask
) -> tuple[Integers, Mask]:
    """Only episodes with two `doubtful` joints are searched. `power` is how much each action varies."""
    own = np.arange(len(action))
    follower, misplaced = np.repeat(own[:, None], action.shape[1], axis=1), np.zeros(power.shape, bool)
    searched = np.flatnonzero(doubtful.sum(axis=0) > 1)
    for part in np.array_split(searched, len(searched) * len(own) ** 2 // 2**20 + 1) if len(searched) else ():
        asked, got = (each[:, part].transpose(1, 0, 2).astype(np.float64) for each in (action, answer))
        errors = _dot(asked, asked)[:, :, None] + _dot(got, got)[:, None] - 2 * asked @ got.transpose(0, 2, 1)
        size, usable, kept = power[:, part].T, counted[:, part].T, errors[:, own, own]
        # The other joint's own action must fit it badly too, or the two only move together.
        margins = np.minimum(kept[:, :, None], kept[:, None]) / errors.clip(1e-30)
        errors = np.where((margins > 3) & usable[:, None] & doubtful[:, part].T[..., None], errors, np.inf)
        best, least = errors.argmin(axis=2), errors.min(axis=2)
        better = least < 0.7 * size
        follower[:, part] = np.where(better, best, own).T
        # In a smooth motion all joints rise together, so one match is chance unless the whole vector fits.
        fits = _total(np.minimum(least, kept).T, usable.T) < 0.25 * _total(size.T, usable.T)
        # Each joint that moves much must also be the answer to some action.
        answered = (np.where(better, best, own)[:, :, None] == own).any(axis=1)
        motion = _dot(_centred(got), got).T
        fits &= _total(motion, (usable & ~answered).T) < 0.05 * _total(motion, usable.T)
        far_better = np.take_along_axis(margins, best[..., None], axis=2)[..., 0] > 8
        misplaced[:, part] = (better & far_better & (least < 0.2 * size) & fits[:, None]).T
    return follower, misplaced


def _dot(first: Values, second: Values) -> Values:
    products: Values = np.einsum("...i,...i->...", first, second)
    return products


def _centred(values: Values) -> Values:
    centred: Values = values - np.einsum("...i->...", values)[..., None] / values.shape[-1]
    return centred


def _total(values: Values, counted: Mask) -> Values:
    total: Values = np.where(counted, values, 0).sum(axis=0)
    return total


def _mean(values: Values, counted: Mask) -> Values:
    mean: Values = _total(values, counted) / counted.sum(axis=0)
    return mean


def _cosine(first: Values, second: Values) -> Values:
    cosine: Values = _dot(first, second) / np.sqrt(_dot(first, first)) / np.sqrt(_dot(second, second))
    return np.nan_to_num(cosine, posinf=0, neginf=0)
