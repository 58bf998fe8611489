"""Episodes of two datasets side by side: A's frame, then B's."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from dr_audit.audit.analyses.diff.results import EpisodeChanges
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import DepthScale, Footage, FrameSource, episode_footage
from dr_audit.audit.sources.frames.contact_sheet import Tile, frame_tile, write_contact_sheet
from dr_audit.audit.sources.frames.footage import camera_of
from dr_audit.audit.sources.frames.pairs import viewing_order

_PAIRS = 3

# An episode of A, one of B, the frame to show, and what to say of them.
Shown = tuple[int | None, int | None, int | None, str]


def write_side_by_side(path: Path, a: Dataset, b: Dataset, changes: EpisodeChanges) -> None:
    """The first changed episodes, then those on one side only; where none differ, one that is the same."""
    cameras = viewing_order(list({camera.key: camera for camera in (*a.cameras, *b.cameras)}.values()))
    shown = _choose(a, b, changes)
    if not cameras or not shown:
        lacking = "episodes" if cameras else "cameras"
        raise AuditError(f"there are no frames to write to {path}: neither dataset has {lacking}")
    with FrameSource(a) as ours, FrameSource(b) as theirs:
        rows = [
            list(_row([("A", a, ours, first), ("B", b, theirs, second)], camera.key, frame))
            for first, second, frame, _ in shown
            for camera in cameras
        ]
    write_contact_sheet(path, [f"A: {a.name}    B: {b.name}", *(each[3] for each in shown)], rows)


def _choose(a: Dataset, b: Dataset, changes: EpisodeChanges) -> list[Shown]:
    changed = sorted(changes.changed, key=lambda change: change.frame is None)
    shown: list[Shown] = [
        (c.a, c.b, c.frame, f"A {c.a} and B {c.b} differ in {', '.join(c.what)}") for c in changed[:_PAIRS]
    ]
    for removed, added in zip_longest(changes.removed[:_PAIRS], changes.added[:_PAIRS]):
        alone = [
            f"{side} {index} is only in {side}"
            for side, index in (("A", removed), ("B", added))
            if index is not None
        ]
        shown.append((removed, added, None, "; ".join(alone)))
    pairs = [(p.a, p.b) for p in (*changes.reencoded, *changes.renumbered)] or [
        (i, i) for i in a.episodes if i in b.episodes
    ]
    return shown[:_PAIRS] or [
        (first, second, None, f"A {first} and B {second}") for first, second in pairs[:1]
    ]


def _row(
    sides: list[tuple[str, Dataset, FrameSource, int | None]], key: str, changed: int | None
) -> Iterator[Tile]:
    footages = [
        Footage() if episode is None else episode_footage(dataset, episode)
        for _, dataset, _, episode in sides
    ]
    is_depth = any(camera_of(dataset, key).is_depth for _, dataset, _, _ in sides)
    scales = [
        side[2].depth_scale(f, key)
        for side, f in zip(sides, footages, strict=True)
        if is_depth and key in f.camera_keys
    ]
    scale = DepthScale(min(s.near for s in scales), max(s.far for s in scales)) if scales else None
    for is_start in (True, False):
        for (name, dataset, source, episode), footage in zip(sides, footages, strict=True):
            frame = 0 if is_start else changed or footage.frame_count // 2
            camera = camera_of(dataset, key).name
            if key not in footage.camera_keys:
                yield Tile(f"{name}   {camera}", "no such episode" if episode is None else "no such camera")
            else:
                yield frame_tile(
                    source, footage, key, frame, f"{name} {episode}   {camera}   frame {frame}", scale
                )
