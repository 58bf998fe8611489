"""How long each episode waits before the robot moves."""

import numpy as np

from dr_audit.audit.rules import Audit, Results, Subject, noted, row_measure, rule, subjects
from dr_audit.audit.rules.integrity.common import state_column
from dr_audit.audit.sources.dataset import RowBatch

_LONG_SECONDS = 2
# Of an element's range in the episode.
_MOVED = 0.02
_PROBES = 16


@row_measure
def _idle_rows(audit: Audit, batch: RowBatch) -> dict[int, int]:
    if (name := state_column(audit.dataset) or "") not in batch.values:
        return {}
    state, wait = batch.values[name], max(round(_LONG_SECONDS * audit.dataset.info.fps), 2)
    lengths = np.diff(batch.offsets)
    chosen = np.flatnonzero(lengths > wait + 2)
    starts = batch.offsets[chosen]
    with np.errstate(all="ignore"):
        across = np.arange(_PROBES)[:, None] / (_PROBES - 1)
        reach = np.ptp(state[starts + ((lengths[chosen] - 1) * across).astype(int)].astype(float), axis=0)
        early = starts + (wait * across).astype(int)
        jitter = np.abs(state[early] - 2.0 * state[early + 1] + state[early + 2]).mean(axis=0)
        limits = np.maximum(_MOVED * reach, 4 * jitter)
        # A robot that shakes in most of the joints that it uses is not waiting.
        calm = 2 * (reach > 20 * jitter).sum(axis=1) > (reach > 3 * jitter).sum(axis=1)
        waiting = calm & ~(np.abs(state[early] - state[starts]) > limits).any(axis=(0, 2))
        idle = {}
        for at in np.flatnonzero(waiting):
            own = state[starts[at] :][: lengths[chosen[at]]]
            first_move = int((np.abs(own - own[0]) > limits[at]).any(axis=1).argmax())
            if first_move >= wait:
                idle[batch.episodes[chosen[at]]] = first_move
    return idle


_STATE = Subject("no state", lambda audit: state_column(audit.dataset))
_RATE = Subject("no frame rate", lambda audit: audit.dataset.info.stored_fps)


@rule("integrity", about=(subjects.ROWS, _STATE, _RATE), caused_by=("rows-repeated",))
def idle_start(audit: Audit) -> Results:
    """The robot stands still for two seconds or more at the start of an episode.

    This is a fact, not a fault. A policy that sees no history cannot tell the start of the wait from its end,
    so it may learn to wait for ever.

    Remedy: if your policy hesitates at the start, cut the idle frames, or start recording when the robot
    moves.
    """
    idle = {episode: rows for part in audit.measured(_idle_rows) for episode, rows in part.items()}
    notes = {
        episode: f"still for {idle[episode] / audit.dataset.info.fps:.1f} s, until frame {idle[episode]}"
        for episode in sorted(idle, key=lambda episode: (-idle[episode], episode))
    }
    return noted(notes, f"the robot waits {_LONG_SECONDS} s or more at the start of {{episodes}}", "info")
