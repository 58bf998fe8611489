"""Knowing an earlier split's episodes again, after a top-up, a merge or a deletion has renumbered them."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dr_audit.audit.analyses.splits.options import file_sides
from dr_audit.audit.analyses.splits.split import EVAL, EXCLUDED, TRAIN, Split
from dr_audit.audit.analyses.splits.split_file import Known, SplitFile, attempt_names, read_model
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.matching import fingerprints_of, with_equal_values
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.similarity.signatures import nearest, read_signatures

# LeRobot's edits can add and remove any other feature.
_LASTING = ("action", "observation.state")
# In levels of 255: encoding a video again moves a frame signature less than this.
_SAME_FRAMES = 24


@dataclass(frozen=True)
class Earlier:
    """A split file, seen from the dataset as it is now."""

    path: Path
    file: SplitFile
    is_current: bool
    """The dataset's episodes are as they were."""
    sides: Mapping[int, str] = field(default_factory=dict)
    """By present episode: the side that it is or last was on."""
    excluded: frozenset[int] = frozenset()
    absent: list[Known] = field(default_factory=list)
    """What was placed once and is not in the dataset now."""
    doubt: str | None = None
    """Why it cannot be told which episodes it placed."""

    def changing_sides(self, split: Split) -> list[int]:
        now = {e: TRAIN if side == TRAIN else EVAL for side, own in split.sides.items() for e in own}
        return sorted(episode for episode, side in now.items() if self.sides.get(episode, side) != side)


def read_earlier(catalog: Catalog, path: Path) -> Earlier:
    file, dataset = read_model(path, SplitFile), catalog.dataset
    is_current = file.staleness(catalog) is None
    if file.known is None:
        # Without `known`, the file's numbers hold only while nothing but appending has happened.
        size = max(dataset.episodes, default=-1) + 1 if is_current else _size_then(catalog, file)
        if size is None:
            doubt = "it knows its episodes by number alone, and they have been renumbered or replaced"
            return Earlier(path, file, False, doubt=doubt)
        then = file_sides(range(size), file, path)
        # One that is listed on both sides may have been trained on.
        sides = {episode: side for side in (EVAL, TRAIN) for episode in then[side]}
        return Earlier(path, file, is_current, sides, then[EXCLUDED])
    then = file_sides([known.episode for known in file.known if known.episode is not None], file, path)
    placed = [
        known.model_copy(
            update={"side": next((s for s in (TRAIN, EVAL) if known.episode in then[s]), known.side)}
        )
        for known in file.known
    ]
    try:
        found = _recognize(catalog, placed, is_current)
    except AuditError as error:
        return Earlier(path, file, False, doubt=str(error))
    present = set(map(id, found.values()))
    return Earlier(
        path,
        file,
        is_current,
        sides={episode: known.side for episode, known in found.items() if known.side},
        excluded=frozenset(episode for episode, known in found.items() if known.episode in then[EXCLUDED]),
        absent=[k.model_copy(update={"episode": None}) for k in placed if k.side and id(k) not in present],
    )


def earlier_if_any(catalog: Catalog, path: Path) -> Earlier | None:
    with suppress(AuditError):
        return read_earlier(catalog, path)
    return None


def sides_of_deleted(catalog: Catalog, earlier: Earlier, group: str | None) -> dict[int, set[str]]:
    """By present episode: the sides of the deleted ones whose seed, or whose `group`, it has."""
    gone = {known.attempt: known.side for known in earlier.absent if known.attempt and known.side}
    query = """
        WITH keys AS (
            SELECT attempt, collector || ' seed ' || seed AS key FROM attempts JOIN runs USING (run_id)
            WHERE seed_scope = 'attempt'
            UNION ALL SELECT attempt, 'group ' || scene FROM groups WHERE name = $group
        ), deleted AS (
            SELECT key, run_id || '/' || attempt_index AS name FROM attempts JOIN keys USING (attempt)
            WHERE name IN (SELECT unnest($names))
        )
        SELECT episode_index, list(name) AS names
        FROM episodes JOIN keys USING (attempt) JOIN deleted USING (key) GROUP BY ALL
    """
    rows = catalog.rows(query, names=list(gone), group=group) if gone else []
    return {row["episode_index"]: {gone[name] for name in row["names"]} for row in rows}


def identify(catalog: Catalog, former_sides: Mapping[int, str]) -> list[Known]:
    """What a split file stores of each readable episode. `former_sides` are of those on neither side now."""
    values, attempts = _values(catalog), attempt_names(catalog)
    times = Counter(values.values())
    twins = [e for e, digest in values.items() if times[digest] > 1 and e not in attempts]
    frames = read_signatures(catalog.dataset, twins)
    return [
        Known(
            episode=episode,
            values=digest,
            attempt=attempts.get(episode),
            frames={key: base64.b64encode(cells).decode() for key, cells in frames.get(episode, {}).items()},
            side=None if episode not in former_sides else TRAIN if former_sides[episode] == TRAIN else EVAL,
        )
        for episode, digest in values.items()
    ]


def _values(catalog: Catalog) -> dict[int, str]:
    def read() -> dict[int, str]:
        dataset = catalog.dataset
        lasting = [name for name in _LASTING if name in dataset.value_columns]
        return fingerprints_of(dataset, lasting) if lasting else dataset.fingerprints

    return catalog.remember(_values, lambda: {e: digest[:16] for e, digest in sorted(read().items())})


def _recognize(catalog: Catalog, placed: list[Known], is_current: bool) -> dict[int, Known]:
    """By the attempt that made an episode, else by its values, and among equal values by its frames."""
    values, attempts = _values(catalog), attempt_names(catalog)
    if is_current:
        return {
            known.episode: known for known in placed if known.episode in values and known.episode is not None
        }
    by_attempt = {known.attempt: known for known in placed if known.attempt}
    then, now = {known.values for known in placed}, set(values.values())
    found = {
        episode: known
        for episode, name in attempts.items()
        if (known := by_attempt.get(name))
        # Some sources number their attempts by position, so the values overrule a name that has moved.
        and (
            known.values == values.get(episode)
            or (values.get(episode) not in then and known.values not in now)
        )
    }
    claimed = set(map(id, found.values()))
    for episodes, twins in with_equal_values(values.items(), ((known, known.values) for known in placed)):
        left = [known for known in twins if id(known) not in claimed]
        # Where one trajectory is filmed under many appearances, another attempt is another episode.
        by_record = twins[1:] and claimed and all(known.attempt for known in left)
        unknown = [e for e in episodes if e not in found and not (by_record and e in attempts)]
        if unknown and len({known.side for known in left}) == 1:
            found |= {episode: left[min(n, len(left) - 1)] for n, episode in enumerate(unknown)}
        elif unknown and left:
            found |= _by_frames(catalog, unknown, left)
    return found


def _by_frames(catalog: Catalog, episodes: list[int], twins: list[Known]) -> dict[int, Known]:
    stored = [{key: base64.b64decode(cells) for key, cells in known.frames.items()} for known in twins]
    closest = nearest(list(read_signatures(catalog.dataset, episodes).values()), stored)
    if closest is None:
        raise AuditError(
            f"its two sides have the values of {named('episode', episodes)}, and only provenance "
            "tells those apart; run `dr-audit relink` first"
        )
    return {
        episode: twins[place]
        for episode, ((distance, place), *_) in zip(episodes, closest, strict=True)
        if distance <= _SAME_FRAMES
    }


def _size_then(catalog: Catalog, file: SplitFile) -> int | None:
    """How many episodes the dataset had, if it has only grown since: `episodes_fingerprint` of each start."""
    digest = hashlib.sha256(b"[")
    for position, item in enumerate(sorted(catalog.dataset.fingerprints.items())):
        digest.update(f"{', ' if position else ''}{item!r}".encode())
        whole = digest.copy()
        whole.update(b"]")
        if whole.hexdigest()[:32] == file.fingerprint:
            return item[0] + 1
    return None
