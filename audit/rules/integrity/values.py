"""The recorded values themselves: not finite, stuck, or from more than one rollout."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.rules import Audit, Notes, Results, Subject, noted, row_measure, rule, subjects
from dr_audit.audit.rules.integrity.common import ACTION, first_hits, shows_movement, state_column
from dr_audit.audit.rules.integrity.counters import counters
from dr_audit.audit.rules.integrity.moments import moments
from dr_audit.audit.sources.dataset import RowBatch

# Fewer rows than this can be equal, or far apart, by chance.
_FEWEST_ROWS = 5


@row_measure
def _non_finite(audit: Audit, batch: RowBatch) -> Notes:
    notes: Notes = {}
    for name, matrix in batch.values.items():
        if matrix.dtype.kind == "f" and not (finite := np.isfinite(matrix)).all():
            for episode, frame, row in first_hits(batch, ~finite.all(axis=1)):
                element = int(finite[row].argmin())
                place = f"{name}[{element}]" if matrix.shape[1] > 1 else name
                notes.setdefault(episode, f"{place} is {matrix[row, element]} at frame {frame}")
    return notes


@rule("integrity", about=subjects.ROWS)
def non_finite(audit: Audit) -> Results:
    """A value is NaN, infinite or null.

    One such value turns the normalization statistics, and then the loss, into NaN. In a simulator it
    usually means that the physics blew up.

    Remedy: delete the episodes with `dr-audit edit`, and compute the statistics again.
    """
    notes = {episode: note for part in audit.measured(_non_finite) for episode, note in part.items()}
    return noted(dict(sorted(notes.items())), "values of {episodes} are not finite")


@dataclass
class Continuity:
    jumps: dict[int, int] = field(default_factory=dict)
    """The first frame to which the state leaps, as at a reset."""
    stuck: Notes = field(default_factory=dict)
    early_ends: dict[int, int] = field(default_factory=dict)
    """The first frame that is marked as done though the episode goes on."""


def jumps(audit: Audit) -> dict[int, int]:
    return {episode: frame for part in audit.measured(_continuity) for episode, frame in part.jumps.items()}


@row_measure
def _continuity(audit: Audit, batch: RowBatch) -> Continuity:
    found = Continuity()
    within = np.ones(batch.offsets[-1], bool)  # whether a row follows one of its own episode
    within[batch.offsets[:-1]] = False
    if (done := batch.values.get("next.done")) is not None:
        resumed = within & (done[:, 0] == 0) & (np.roll(done[:, 0], 1) == 1)
        found.early_ends = {episode: frame - 1 for episode, frame, _ in first_hits(batch, resumed)}
    state = batch.values.get(name := state_column(audit.dataset) or "")
    if state is None or state.shape[1] < 2 or len(state) < _FEWEST_ROWS:
        return found
    with np.errstate(all="ignore"):
        series = batch.series(name).astype(np.float32, copy=False)
        moves = np.zeros_like(series)
        np.subtract(series[:, 1:], series[:, :-1], out=moves[:, 1:])
        np.abs(moves, out=moves)
        moves *= within
        leaps = np.zeros(len(state), bool)
        leaps[_leaps(series, moves, batch.offsets)] = True
        found.jumps = {episode: frame for episode, frame, _ in first_hits(batch, leaps)}
        found.stuck = dict(_stuck(batch, within & ~moves.any(axis=0), audit.dataset.info.fps))
    return found


def _leaps(series: NDArray[np.float32], moves: NDArray[np.float32], offsets: NDArray[np.int64]) -> list[int]:
    """The rows where most of the state moves at once, far faster than just before and after."""
    sample = slice(None, None, series.shape[1] // 5000 + 1)
    spread = np.nan_to_num(series[:, sample], nan=0, posinf=0, neginf=0).std(axis=1)
    pace = np.nan_to_num(moves[:, sample], nan=0, posinf=0).mean(axis=1)
    smooth = np.flatnonzero(shows_movement(pace, spread))
    if len(smooth) < 2:
        return []
    weights = np.zeros(len(series), np.float32)
    weights[smooth] = 1 / spread[smooth]
    speed, usual = np.einsum("e,er->r", weights, moves), pace @ weights
    around = np.maximum(np.roll(speed, 1), np.roll(speed, -1))
    rows = np.flatnonzero((speed > 4 * usual) & (speed > 2 * around))
    before, after = (series[:, at][smooth].T / spread[smooth] for at in (rows - 1, rows))
    # A quaternion may change its sign, and an angle wrap around, while nothing moves.
    flipped = np.abs(after + before) < 0.1 * np.abs(after - before)
    leap = np.where(flipped, 0, np.abs(after - before))
    moved = (leap > 0.25).sum(axis=1)
    first = offsets[np.searchsorted(offsets, rows, side="right") - 1]
    from_start = np.abs(after - series[:, first][smooth].T / spread[smooth]).sum(axis=1)
    size = leap.sum(axis=1)
    goes_home = (from_start < 0.15 * size) & (moved >= max(2, len(smooth) / 3)) & (size > 0.6 * len(smooth))
    teleports = (size > 10 * usual) & (size > 4 * around[rows]) & (moved > max(1, len(smooth) / 2))
    leaps: list[int] = rows[goes_home | (teleports & (size > 0.6 * len(smooth)))].tolist()
    return leaps


def _stuck(batch: RowBatch, repeats: NDArray[np.bool_], fps: float) -> Iterator[tuple[int, str]]:
    """Where the state repeats to the last bit for a second or more, while the action moves on."""
    action = batch.values.get(ACTION)
    runs = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= max(_FEWEST_ROWS, fps)]
    if action is None or action.dtype.kind != "f" or not len(runs):
        return
    spread = action[:: len(action) // 5000 + 1].std(axis=0)
    first, last = runs[:, 0] - 1, runs[:, 1] - 1
    # The action leads the state, so the end of a healthy pause does not count.
    probes = [first + (last - first) * quarter // 4 for quarter in (1, 2, 3)]
    travel = np.max([np.abs(action[at] - action[first]) for at in probes], axis=0)
    commanded = (travel > 0.5 * spread).sum(axis=1) >= max(2, (spread > 0).sum() / 2)
    for start, stop in zip(first[commanded].tolist(), last[commanded].tolist(), strict=True):
        place = int(np.searchsorted(batch.offsets, start, side="right")) - 1
        offset = batch.offsets[place]
        yield batch.episodes[place], f"the state is the same from frame {start - offset} to {stop - offset}"


_STATE_OR_ACTION = Subject(
    "no state and no action",
    lambda audit: state_column(audit.dataset) or ACTION in audit.dataset.value_columns,
)


@rule("integrity", about=(subjects.ROWS, _STATE_OR_ACTION))
def rows_repeated(audit: Audit) -> Results:
    """The state or the action is one row, repeated to the last bit through an episode.

    LeRobot's `add_frame` does not copy arrays, so a buffer that the simulator reuses gives every frame
    the final value. A state that sticks for a second while the action moves on is a warning. A pause at
    the start or end, or a gripper that stays open, is normal.

    Remedy: copy each array before `add_frame`, and record the episodes again.
    """
    certain: Notes = {}
    doubtful: Notes = {}
    for name in (state_column(audit.dataset), ACTION):
        found = moments(audit).get(name or "")
        if found is None or found.mean.shape[1] < 2:
            continue
        long = found.counts >= _FEWEST_ROWS
        constant = (found.low == found.high).all(axis=1) & long
        # One fixed target an episode is a way to command a robot, and zeros stand in for a missing sensor.
        by_design = (constant == long).all() and (name == ACTION or not found.low.any())
        for episode, rows in zip(found.episodes[constant].tolist(), found.counts[constant], strict=True):
            (doubtful if by_design else certain).setdefault(episode, f"all {rows:,} rows of {name} are equal")
    for part in audit.measured(_continuity):
        doubtful = part.stuck | doubtful
    notes = certain | {episode: note for episode, note in doubtful.items() if episode not in certain}
    return noted(notes, "one row of values repeats in {episodes}", "error" if certain else "warning")


@rule(
    "integrity",
    about=subjects.ROWS,
    caused_by=("episode-length", "rows-repeated", "non-finite", "row-index", "joint-zero"),
)
def rollouts_joined(audit: Audit) -> Results:
    """Several rollouts were saved as one episode.

    The episode's clock starts again, which is an error; or it goes on after `next.done`, or its state
    leaps as at a reset, which are warnings. A loop that resets after a failure without
    `clear_episode_buffer()` does this, and saves the failure as part of a success.

    Remedy: save or clear the episode buffer before every reset. Watch the episodes, and leave out those
    with several rollouts with `dr-audit split --exclude`.
    """
    found = counters(audit)
    notes = dict(found.restarts)
    broken = found.broken
    for part in audit.measured(_continuity):
        for episode, frame in part.early_ends.items():
            notes.setdefault(episode, f"it goes on after next.done at frame {frame}")
        for episode, frame in part.jumps.items():
            # A leap out of frame 0 is a stale first frame.
            if frame > 1 and episode not in broken:
                notes.setdefault(episode, f"the state leaps at frame {frame}, as at a reset")
    return noted(
        notes, "there is more than one rollout in {episodes}", "error" if found.restarts else "warning"
    )
