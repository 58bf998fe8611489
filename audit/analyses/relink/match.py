"""Which attempt each episode came from: the same values, and frames that agree. Nothing is guessed."""

from collections import Counter
from dataclasses import dataclass, field

from dr_audit.audit.analyses.relink.originals import Candidate, Key
from dr_audit.audit.catalog.matching import shared_fingerprints, with_equal_values
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.similarity.signatures import Signature, nearest, read_signatures

# In the units of `signatures.nearest`. Past the first, frames are another scene's. The second is the most
# that encoding alone is believed to do, where another episode fits the same attempt better.
SAME_SCENE, ENCODING = 16, 8

UNREADABLE = "the rows cannot be read"
UNKNOWN = "no attempt has the same values"
OTHER_FRAMES = "an attempt has the same values, but other frames"
AMBIGUOUS_BY_FRAMES = "several attempts have the same values and frames"
AMBIGUOUS = "several attempts have the same values, and no frames tell them apart"


@dataclass
class Matches:
    attempts: dict[int, Candidate] = field(default_factory=dict)
    """By episode."""
    unmatched: dict[int, str] = field(default_factory=dict)
    """By episode: why."""
    in_doubt: set[Key] = field(default_factory=set)
    """Attempts that an unmatched episode may have come from."""
    unseen: list[int] = field(default_factory=list)
    """Episodes that were matched by their values alone."""
    signatures: dict[int, Signature] = field(default_factory=dict)
    """By episode."""


def match_episodes(dataset: Dataset, offered: list[Candidate], progress: Progress) -> Matches:
    """By the columns that the dataset shares with its originals, since an edit may add or remove one."""
    originals = dict.fromkeys(c.original.catalog.dataset for c in offered if not c.original.is_target)
    shared = shared_fingerprints(dataset, originals)
    alike = with_equal_values(
        ((episode, shared.get(values, values)) for episode, values in sorted(dataset.fingerprints.items())),
        ((c, shared.get(c.fingerprint, c.fingerprint)) for c in offered),
    )
    alike = [(episodes, candidates) for episodes, candidates in alike if candidates]
    matches = Matches(signatures=read_signatures(dataset, (e for each, _ in alike for e in each), progress))
    for episode in dataset.episodes:
        if episode not in matches.signatures:
            matches.unmatched[episode] = UNKNOWN if episode in dataset.fingerprints else UNREADABLE
    if UNREADABLE in matches.unmatched.values():
        matches.in_doubt |= {candidate.key for candidate in offered}
    signatures = _signatures([c for _, candidates in alike for c in candidates], progress)
    for episodes, candidates in alike:
        _match_alike(matches, episodes, candidates, signatures)
    matches.in_doubt -= {candidate.key for candidate in matches.attempts.values()}
    return matches


def _signatures(candidates: list[Candidate], progress: Progress) -> dict[Candidate, Signature]:
    """Decoded from the original where it can be, since an episode that was only copied then fits exactly."""
    signatures = {candidate: candidate.signature for candidate in candidates}
    for original in dict.fromkeys(
        candidate.original for candidate in candidates if not candidate.original.is_target
    ):
        own = {c.episode: c for c in candidates if c.original is original and c.episode is not None}
        for episode, signature in read_signatures(original.catalog.dataset, own, progress).items():
            signatures[own[episode]] = own[episode].signature | signature
    return signatures


def _match_alike(
    matches: Matches, episodes: list[int], candidates: list[Candidate], signatures: dict[Candidate, Signature]
) -> None:
    """Episodes and attempts that all have the same values."""
    closest = nearest([matches.signatures[e] for e in episodes], [signatures[c] for c in candidates])
    if closest is None:
        fitting = _by_values(episodes, candidates)
    else:
        fitting = _by_frames(dict(zip(episodes, closest, strict=True)), candidates)
    uses: Counter[Key] = Counter()
    for episode in episodes:
        rivals = fitting[episode]
        if any(rival.key != rivals[0].key and rival.scene != rivals[0].scene for rival in rivals):
            matches.unmatched[episode] = AMBIGUOUS if closest is None else AMBIGUOUS_BY_FRAMES
        elif rivals:
            # Twin runs of one scene say the same of an episode, so each takes its turn.
            matches.attempts[episode] = chosen = min(rivals, key=lambda candidate: uses[candidate.key])
            uses[chosen.key] += 1
            matches.unseen += [episode] if closest is None else []
        else:
            matches.unmatched[episode] = OTHER_FRAMES
    if any(matches.unmatched.get(episode) in (AMBIGUOUS, AMBIGUOUS_BY_FRAMES) for episode in episodes):
        matches.in_doubt |= {candidate.key for candidate in candidates}


def _by_values(episodes: list[int], candidates: list[Candidate]) -> dict[int, list[Candidate]]:
    # What was recorded into this very dataset, and still has its place there, needs no new proof.
    in_place = {c.episode: c for c in candidates if c.original.is_target}
    if len(in_place) == len(candidates) and in_place.keys() == set(episodes):
        return {episode: [in_place[episode]] for episode in episodes}
    return dict.fromkeys(episodes, candidates)


def _by_frames(
    closest: dict[int, list[tuple[float, int]]], candidates: list[Candidate]
) -> dict[int, list[Candidate]]:
    best: dict[Key, float] = {}
    for distance, position in sorted(each[0] for each in closest.values()):
        best.setdefault(candidates[position].key, distance)
    fitting = {}
    for episode, ranked in closest.items():
        distance, position = ranked[0]
        limit = min(SAME_SCENE, max(_about(best[candidates[position].key]), ENCODING))
        rivals = sorted(other for each, other in ranked if each <= _about(distance))
        fitting[episode] = [candidates[other] for other in rivals] if distance <= limit else []
    return fitting


def _about(distance: float) -> float:
    """Up to here, another distance is not clearly worse. Frames that were only copied fit exactly."""
    return 1.5 * distance + 1 if distance else 0
