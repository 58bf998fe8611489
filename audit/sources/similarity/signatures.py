"""Telling episodes apart by their frames, in a way that survives encoding them again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage, with_frames
from dr_audit.schemas.fingerprint import frame_signature, signature_frames

Signature = dict[str, bytes]
"""A frame signature by camera key."""

# Encoding moves a few cells far, and another appearance moves many cells a little, so both are measured.
_MEAN_WEIGHT = 6
_SHORTLIST = 8
_BLOCK = 512


def read_signatures(
    dataset: Dataset, episodes: Iterable[int], progress: Progress = unreported
) -> dict[int, Signature]:
    """From each colour camera that can be decoded."""
    keys = [camera.key for camera in dataset.cameras if not camera.is_depth]

    def read(source: FrameSource, episode: int) -> Signature:
        footage, signature = episode_footage(dataset, episode), {}
        for key in keys:
            with suppress(UnreadableError):
                frames = [source.decode(footage, key, n).rgb for n in signature_frames(footage.frame_count)]
                signature[key] = frame_signature(frames)
        return signature

    chosen = sorted(set(episodes))
    windows = (dataset.episodes[episode].videos.get(key) for episode in chosen for key in keys)
    dataset.download((window.path for window in windows if window), "videos", progress)
    signatures = with_frames(dataset, read, chosen, f"Reading frames of {dataset.root.name}", progress)
    return dict(zip(chosen, signatures, strict=True))


def signature_distance(a: bytes, b: bytes) -> float:
    """The largest difference in any cell and channel, from 0 to 255."""
    if len(a) != len(b) or not a:
        return 255.0
    return float(np.abs(np.frombuffer(a, np.uint8).astype(np.int16) - np.frombuffer(b, np.uint8)).max())


def nearest(wanted: list[Signature], offered: list[Signature]) -> Iterator[list[tuple[float, int]]] | None:
    """For each wanted one, the distances and positions of the closest offered ones, closest first.

    Only cameras that all of them have count. None if there is no such camera.
    """
    everyone = [*wanted, *offered]
    keys = [
        k for k, cells in wanted[0].items() if all(len(each.get(k, b"")) == len(cells) for each in everyone)
    ]
    if not keys:
        return None
    cells = np.array([np.frombuffer(b"".join(each[key] for key in keys), np.uint8) for each in everyone])
    return _nearest(cells[: len(wanted)], cells[len(wanted) :])


def _nearest(wanted: NDArray[np.uint8], offered: NDArray[np.uint8]) -> Iterator[list[tuple[float, int]]]:
    # Appearance-only randomization gives thousands of episodes one trajectory: shortlist by one product.
    centre = offered.mean(axis=0, dtype=np.float32)
    centred = offered - centre
    norms = np.square(centred).sum(axis=1)
    size = min(_SHORTLIST, len(offered))
    for start in range(0, len(wanted), _BLOCK):
        block = wanted[start : start + _BLOCK]
        shortlists = np.argpartition(norms - 2 * (block - centre) @ centred.T, size - 1, axis=1)[:, :size]
        for cells, shortlist in zip(block, shortlists, strict=True):
            differences = np.abs(offered[shortlist].astype(np.int16) - cells)
            distances = np.maximum(differences.max(axis=1), _MEAN_WEIGHT * differences.mean(axis=1))
            yield sorted(zip(distances.tolist(), shortlist.tolist(), strict=True))
