"""The frames against what was measured of them before they were encoded."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import Sighting, Sightings, View, suspected, views
from dr_audit.audit.sources.dataset.stats import recorded_colours
from dr_audit.audit.sources.similarity.thumbnails import LUMA

# The rules that say more exactly why frames are not the recorded ones.
FRAME_CAUSES = (
    "frames-blank",
    "camera-frozen",
    "camera-swapped",
    "camera-duplicate",
    "frames-repeated",
    "first-frame-stale",
    "last-frame-reset",
    "frames-flipped",
    "colours-swapped",
    "video-cut",
    "frame-size",
    "rollouts-joined",
)

# In levels of 255. No codec moves a cell of a signature by the first, or a mean colour by the second.
_FOREIGN_SIGNATURE, _FOREIGN_COLOUR = 36, 6
# The most episodes for which all other records are searched for a better fit.
_SEARCHES = 200


@rule("provenance", needs=("video",), about=subjects.colour_cameras(1), caused_by=FRAME_CAUSES)
def frames_unlike_record(audit: Audit) -> Results:
    """An episode's frames are not the ones that were recorded for it.

    They are compared with the attempt's `frame_signature`, or without one, with the mean colour in
    LeRobot's statistics of the episode. Videos that were mixed up or replaced fail this; encoding them
    again does not.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If the frames are not their own, restore
    the videos from a good copy.
    """
    notes: Sightings = {}
    cameras = views(audit)
    signatures = _signatures(audit) if cameras else {}
    colours = recorded_colours(audit.dataset) if cameras else {}
    for view in cameras:
        signed = signatures.get(view.camera.key, {})
        for episode, note in _by_signature(view, signed):
            notes.setdefault(episode, Sighting(f"{view.camera.name} {note}", view.cite(episode)))
        for episode, note in _by_colour(view, colours):
            if episode not in signed:
                notes.setdefault(episode, Sighting(f"{view.camera.name} {note}", view.cite(episode)))
        if not signed and not colours.get(view.camera.key):
            yield NotChecked(f"nothing was recorded of the frames of {view.camera.name}")
    yield from suspected(audit, notes, "the frames of {episodes} are not the ones that were recorded")


def _signatures(audit: Audit) -> dict[str, dict[int, bytes]]:
    found: dict[str, dict[int, bytes]] = defaultdict(dict)
    for row in audit.catalog.rows(
        """
        SELECT links.episode_index, unnest(map_entries(frame_signature), recursive := true)
        FROM recorded_attempts JOIN links USING (attempt)
        WHERE links.episode_index IS NOT NULL ORDER BY 1
        """
    ):
        found[row["key"]][row["episode_index"]] = row["value"] or b""
    return found


def _by_signature(view: View, recorded: dict[int, bytes]) -> Iterator[tuple[int, str]]:
    seen = {episode: scan.signature for episode, scan in view.scans.items() if scan.signature}
    size = len(next(iter(seen.values()), b""))
    recorded = {episode: signature for episode, signature in recorded.items() if len(signature) == size}
    episodes = [episode for episode in seen if episode in recorded]
    if not episodes or size % 9:
        return
    shown, due = (
        np.frombuffer(b"".join(side[episode] for episode in episodes), np.uint8).reshape(
            len(episodes), 3, -1, 3
        )
        for side in (seen, recorded)
    )
    # The middle one of its three frames, since a codec can spoil any one of them.
    distances = np.median(_distances(shown, due), axis=1)
    # What encoding does depends on the codec and the frame size, so the best fits set the bar.
    noise = np.clip(2.5 * np.quantile(distances, 0.25, method="lower"), 6, _FOREIGN_SIGNATURE / 2)
    for rank, at in enumerate(np.argsort(-distances, kind="stable")[: (distances > noise).sum()]):
        if rank < _SEARCHES and (fits := _distances(shown[at], due).mean(axis=1)).min() < min(
            0.6 * distances[at], noise
        ):
            yield episodes[at], f"shows what was recorded for episode {episodes[fits.argmin()]}"
        elif distances[at] > _FOREIGN_SIGNATURE:
            yield episodes[at], f"is up to {distances[at]:.0f} levels from its frame signature"


def _distances(these: NDArray[np.uint8], those: NDArray[np.uint8]) -> NDArray[np.float32]:
    """A codec can lose a small object's colour, but neither its brightness nor a large area's colour."""
    gaps = np.subtract(these, those, dtype=np.float32)
    return np.asarray(np.maximum(np.abs(gaps @ LUMA).max(axis=-1), 4 * np.abs(gaps).mean(axis=(-1, -2))))


def _by_colour(view: View, colours: dict[str, dict[int, NDArray[Any]]]) -> Iterator[tuple[int, str]]:
    own = colours.get(view.camera.key, {})
    episodes = [episode for episode in view.episodes if episode in own]
    recorded = np.array([own[episode] for episode in episodes])
    if not episodes or (len(episodes) > 1 and not np.ptp(recorded, axis=0).any()):
        return  # a converter's placeholder
    means = np.array([view.thumbnails[view.places[episode]].mean(axis=(1, 2)) for episode in episodes])
    low, high = means.min(axis=1), means.max(axis=1)
    # Frames between the samples may lie beyond them.
    low, high = low - (high - low) / 4, high + (high - low) / 4

    def miss(colour: NDArray[Any], at: Any = slice(None)) -> NDArray[Any]:
        return np.asarray(colour - colour.clip(low[at], high[at]))

    misses = miss(recorded)
    # A colour matrix that the decoder guesses wrong shifts every episode alike.
    unshifted = miss(recorded - np.median(misses, axis=0))
    for at in np.flatnonzero(np.abs(misses).max(axis=1) > _FOREIGN_COLOUR):
        episode = episodes[at]
        fitting = [
            key
            for key, others in colours.items()
            if episode in others and np.abs(miss(others[episode], at)).max() < _FOREIGN_COLOUR / 3
        ]
        if fitting:
            yield episode, f"has the mean colour that was recorded for {fitting[0]}"
        elif np.abs(unshifted[at]).max() > _FOREIGN_COLOUR:
            shown, due = (
                colour.round().astype(int).tolist() for colour in (means[at].mean(axis=0), recorded[at])
            )
            yield episode, f"has the mean colour {shown}, recorded as {due}"
