"""An action that is not ahead of its state."""

import numpy as np

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, noted, rule
from dr_audit.audit.rules.motion.pairing import DAMAGE, FOLLOWED, MOTION, Motion, motion_of

# Healthy data leads by half a row even where the controller runs far faster than the recording.
_NO_LEAD = 0.3
_HINDSIGHT = 3


@rule("integrity", about=MOTION, caused_by=DAMAGE)
def action_copies_state(audit: Audit) -> Results:
    """The action equals the state of its own row, to the last bit, while the robot moves.

    A policy learns to stay where it is. The recorder stored the measured position in place of the command.

    Remedy: record the command that was sent. If there was none, as when a robot is guided by hand, take the
    next row's state as the action, or waive this rule if your training code does that.
    """
    found = motion_of(audit)
    if episodes := found.episodes(found.mostly(found.response.copies)):
        message = f"the action is a copy of the state in {named('episode', episodes)}"
        yield Finding(severity="warning", message=message, episodes=episodes)


@rule("integrity", about=FOLLOWED, caused_by=(*DAMAGE, "action-copies-state", "rollouts-joined"))
def observation_after_action(audit: Audit) -> Results:
    """A row's state already shows the effect of that row's action.

    The observation was taken after the step, so a policy learns to name what has just happened. It shows as
    an action that is not ahead of the state. On a robot that lags, it shows only beside episodes that were
    recorded the other way, or in first rows that have already left the home pose.

    Remedy: store each action with the observation that it was chosen from. In recorded data, move the
    actions one row earlier.
    """
    found = motion_of(audit)
    seen = found.response
    lead, hindsight = seen.lead, np.fmin(seen.hindsight, seen.step_hindsight)
    known = np.isfinite(hindsight)
    if not known.any():
        yield NotChecked("no joint follows its action closely enough, and in the same unit, to be timed")
        return
    suspect = (hindsight > _HINDSIGHT) | (lead < -0.5)
    sound = (hindsight < 1) & ~suspect
    if sound.sum() >= max(2, known.sum() / 10):
        # Healthy episodes that differ in their pace or their gains leave no gap.
        late = suspect & ~(lead > np.median(lead[sound]) - 0.5)
        late &= (known & ~sound & ~suspect).sum() <= late.sum() / 2
    elif 2 * (lead < _NO_LEAD).sum() > known.sum():
        late = lead < 2 * _NO_LEAD
    else:
        late = suspect & (np.isnan(lead) | _starts_under_way(found))
        late = suspect & (2 * late.sum() > known.sum())
    notes = {
        episode: f"the action leads the state by {ahead:.1f} rows"
        if np.isfinite(ahead)
        else "the action is the step that led to its row"
        for episode, ahead in zip(found.episodes(late), lead[late].tolist(), strict=True)
    }
    yield from noted(notes, "the observation was taken after its action in {episodes}", "warning")


def _starts_under_way(found: Motion) -> bool:
    """Whether the first states are at one home pose, except where the first action has drawn them away."""
    arm = found.judged.any(axis=1)
    unit = np.sqrt(found.state.variance.mean(axis=0))[arm]
    state, action = found.state.first[:, arm] / unit, found.action.first[:, arm] / unit
    home = np.median(state, axis=0)
    moved, asked = (np.linalg.norm(each - home, axis=1) for each in (state, action))
    away = moved > 0.005
    together = ((state - home) * (action - home)).sum(axis=1)
    drawn = (together > 0.8 * moved * asked) & (moved < 0.9 * asked)
    return bool(0 < away.sum() < len(away) / 2 and drawn[away].all() and (asked[~away] < 0.05).all())
