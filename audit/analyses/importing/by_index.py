"""Whether the episode indices that records state can be believed, by every length, task and count."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from dr_audit.audit.foundation.text import count
from dr_audit.audit.sources.dataset import Dataset

CLAIMED_TWICE = "several records claim one episode"
_OTHER_LENGTH = "the stated episode has another length than the record"
_OTHER_TASK = "the stated episode has another task than the record"
_REORDERED = "the episodes' lengths or tasks are in another order than the records state"
_FOREIGN = "most records have another length or task than the episodes that they state"


class _Claim(NamedTuple):
    episode: int
    length: int | None
    task: str | None
    failed: bool


@dataclass
class Checked:
    """Rows of the records. One that is in neither made no episode."""

    sound: list[int] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_indices(dataset: Dataset, attempts: pa.Table) -> Checked:
    checked, episodes = Checked(), dataset.episodes
    # A source may word its tasks differently, and then they say nothing.
    tasks = {episode.task for episode in episodes.values()}
    columns = attempts.select(["episode_index", "frame_count", "task", "outcome"]).to_pydict().values()
    claims = {
        row: _Claim(episode, length, task if task in tasks else None, outcome in ("failure", "crashed"))
        for row, (episode, length, task, outcome) in enumerate(zip(*columns, strict=True))
    }
    claims = _without_retries(claims, max(episodes, default=-1) + 1, checked)
    claims = _with_dropped_frame(claims, dataset, checked)
    present = {row: claim for row, claim in claims.items() if claim.episode in episodes}
    misfits = {
        row: _OTHER_LENGTH if claim.length not in (None, episodes[claim.episode].length) else _OTHER_TASK
        for row, claim in present.items()
        if claim.length not in (None, episodes[claim.episode].length)
        or claim.task not in (None, episodes[claim.episode].task)
    }
    claimants = Counter(claim.episode for claim in claims.values())
    fitting = {row: claim for row, claim in present.items() if row not in misfits}
    renumbered = _renumbered(dataset, claims, fitting)
    is_foreign = 2 * len(misfits) > len(present)
    # Where the numbering is in doubt, only a length that is this episode's alone still shows the tie.
    lengths = Counter(episode.length for episode in episodes.values())
    stated_lengths = Counter(claim.length for claim in claims.values())
    for row, claim in claims.items():
        is_singled_out = (
            claim.length is not None and lengths[claim.length] == stated_lengths[claim.length] == 1
        )
        if row not in fitting:
            checked.doubts[row] = renumbered or misfits[row]
        elif is_foreign or (renumbered and not is_singled_out):
            checked.doubts[row] = renumbered or _FOREIGN
        elif claimants[claim.episode] > 1:
            checked.doubts[row] = CLAIMED_TWICE
        else:
            checked.sound.append(row)
    return checked


def _without_retries(claims: dict[int, _Claim], next_episode: int, checked: Checked) -> dict[int, _Claim]:
    """A loop that logs its episode counter gives a failed attempt the index that the next success takes."""
    successes = {claim.episode for claim in claims.values() if not claim.failed}
    failed = {row: claim.episode for row, claim in claims.items() if claim.failed}
    if not successes.intersection(failed.values()) or not {*successes, next_episode} >= {*failed.values()}:
        return claims
    retries = count(len(failed), "failed attempt")
    checked.notes.append(f"{retries} with the index of a success count as not saved")
    return {row: claim for row, claim in claims.items() if row not in failed}


def _with_dropped_frame(claims: dict[int, _Claim], dataset: Dataset, checked: Checked) -> dict[int, _Claim]:
    """Steps and frames often differ by one. That is believed only of a record for each episode."""
    if len(claims) < 2 or sorted(claim.episode for claim in claims.values()) != list(dataset.episodes):
        return claims
    gaps = {c.length and c.length - dataset.episodes[c.episode].length for c in claims.values()}
    if gaps not in ({1}, {-1}):
        return claims
    checked.notes.append(f"every episode is one frame {'shorter' if 1 in gaps else 'longer'} than its record")
    return {row: claim._replace(length=None) for row, claim in claims.items()}


def _renumbered(dataset: Dataset, claims: dict[int, _Claim], fitting: dict[int, _Claim]) -> str | None:
    """Why the records seem to number the episodes in another way than the dataset, if they do."""
    stated = {claim.episode for claim in claims.values()}
    if absent := stated - dataset.episodes.keys():
        if stated == {episode + 1 for episode in dataset.episodes}:
            return "the records count episodes from 1, and LeRobot from 0"
        return (
            f"the records state {count(len(stated), 'episode')}, among them {max(absent)}, "
            f"and the dataset's {len(dataset.episodes):,} end at {max(dataset.episodes, default=0)}"
        )
    accounted_for = {claim.episode for claim in fitting.values()}
    others = defaultdict[int | None, set[str | None]](set)
    for episode in dataset.episodes.values():
        if episode.index not in accounted_for:
            for length in (episode.length, None):
                others[length] |= {episode.task, None}
    misfits = (claim for row, claim in claims.items() if row not in fitting)
    return _REORDERED if any(claim.task in others[claim.length] for claim in misfits) else None
