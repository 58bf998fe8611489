"""Whether each row finds its own frame, by the windows in the metadata and the packets in the videos."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, NotChecked, Notes
from dr_audit.audit.rules.integrity.counters import counters
from dr_audit.audit.rules.scanned import scanned
from dr_audit.audit.sources.dataset import Camera, Episode, VideoWindow
from dr_audit.audit.sources.scan.results import Timing


@dataclass
class Alignment:
    """A camera in an episode has a note under one rule at most: its first cause."""

    notes: dict[str, Notes] = field(default_factory=lambda: defaultdict(dict))
    files: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    misaligned: set[tuple[str, int]] = field(default_factory=set)
    """Camera keys with episodes whose frames cannot be trusted to be their rows'."""

    def note(self, name: str, camera: Camera, episode: Episode, text: str) -> None:
        self.misaligned.add((camera.key, episode.index))
        earlier = self.notes[name].get(episode.index)
        self.notes[name][episode.index] = (f"{earlier}; " if earlier else "") + f"{camera.name} {text}"
        if window := episode.videos.get(camera.key):
            self.files[name].add(window.path)


def alignment(audit: Audit) -> Alignment:
    return audit.shared(_alignment)


def _alignment(audit: Audit) -> Alignment:
    found, dataset = Alignment(), audit.dataset
    uneven = counters(audit).uneven
    for camera in (camera for camera in dataset.cameras if camera.is_video):
        scans = scanned(audit).cameras.get(camera.key, {})
        overlaps = dict(_overlaps(audit, camera))
        short_files, off_rate = set(), _off_rate(audit, camera)
        for episode in (episode for episode in dataset.episodes.values() if episode.listed and episode.rows):
            window, scan = episode.videos.get(camera.key), scans.get(episode.index)
            if window is None:
                found.note("video-window-missing", camera, episode, "has no file or no window")
            elif episode.index in overlaps:
                found.note("video-window-overlap", camera, episode, overlaps[episode.index])
            elif window.path in off_rate:
                found.note("video-fps", camera, episode, f"runs at {off_rate[window.path]:.4g} fps")
            elif verdict := _judge(episode, window, scan.timing if scan else None, dataset.info.fps, uneven):
                found.note(verdict[0], camera, episode, verdict[1])
                if verdict[0] == "video-ends-early":
                    short_files.add(window.path)
        # Nothing says where in a short file the frames were lost.
        found.misaligned |= {(camera.key, e) for path in short_files for e in dataset.video_episodes[path]}
    return found


def _overlaps(audit: Audit, camera: Camera) -> Iterator[tuple[int, str]]:
    windows = sorted(
        (window.path, window.start, float("inf") if window.end is None else window.end, episode.index)
        for episode in audit.dataset.episodes.values()
        if (window := episode.videos.get(camera.key)) and episode.length
    )
    latest = windows[0] if windows else None
    for before, (path, start, end, index) in pairwise(windows):
        latest = latest if latest and latest[0] == before[0] and latest[2] > before[2] else before
        if latest[0] == path and min(latest[2], end) - start > 0.5 / audit.dataset.info.fps:
            yield index, f"shares frames with episode {latest[3]}, from {start:.4g} s"
            yield latest[3], f"shares frames with episode {index}, from {start:.4g} s"


def _off_rate(audit: Audit, camera: Camera) -> dict[str, float]:
    """The files whose usual frame rate is not the dataset's, so that rows miss their frames."""
    rates, fps = defaultdict(list), audit.dataset.info.fps
    for index, scan in scanned(audit).cameras.get(camera.key, {}).items():
        if (timing := scan.timing) and timing.period:
            length = audit.dataset.episodes[index].length
            wrong = abs(timing.period * fps - 1) > 0.0005 and timing.missed > length / 4
            wrong |= timing.period * fps < 0.6 and index not in counters(audit).uneven
            rates[audit.dataset.episodes[index].videos[camera.key].path].append(
                1 / timing.period if wrong else 0
            )
    usual = {path: sorted(each)[len(each) // 2] for path, each in rates.items()}
    declared = camera.feature.detail("fps")
    return {
        path: rate
        for path, rate in usual.items()
        if rate and not (isinstance(declared, int | float) and declared > fps and abs(rate - declared) < 0.01)
    }


def _judge(
    episode: Episode, window: VideoWindow, timing: Timing | None, fps: float, uneven: dict[int, float]
) -> tuple[str, str] | None:
    """`uneven` has the last timestamp of each episode whose timestamps are not frame number / fps."""
    rows = count(episode.length, "row")
    last = uneven.get(episode.index, (episode.length - 1) / fps)
    # Rows may skip frames, as long as they land on the others.
    lengths = (episode.length, last * fps + 1)
    if window.end is not None and all(abs((window.end - window.start) * fps - n) > 0.5 for n in lengths):
        return "video-length", f"has a window of {(window.end - window.start) * fps:.6g} frames for {rows}"
    if timing is None:
        return None
    if window.end is None and all(abs(timing.frames - length) > 0.5 for length in lengths):
        evenly = timing.file_end is None or abs(timing.file_end * fps + 1 - timing.frames) < 0.5
        if evenly and (timing.missed or timing.period is None or timing.period * fps > 0.6):
            return "video-length", f"has {count(timing.frames, 'frame')} for {rows}"
    if not timing.missed:
        return None
    ends = None if timing.file_end is None else window.start + timing.file_end
    if episode.index in uneven and timing.frames >= episode.length:
        text = f"has no frame for {timing.missed:,} of {rows}, by up to {timing.worst_miss:.3g} s"
        past = ends is not None and last > ends - window.start + 0.5 / fps
        return "timestamp-off-frames", text + (
            f"; the last is at {last:.4g} s, past the video" if past else ""
        )
    if (
        timing.missed == episode.length
        and timing.frames >= episode.length - 1
        and timing.typical_miss < 0.51 / fps
    ):
        return "video-off-grid", f"starts at {window.start:.6g} s, {timing.typical_miss:.3g} s from a frame"
    if ends is not None and window.start + last > ends + 0.5 / fps:
        return (
            "video-ends-early",
            f"needs frames up to {window.start + last:.4g} s, the last is at {ends:.4g} s",
        )
    if timing.worst_miss < 0.5 / fps:
        return "video-off-grid", f"has frames up to {timing.worst_miss:.3g} s from where they are due"
    return (
        "video-frames-dropped",
        f"has no frame for {timing.missed:,} of {rows}, from row {timing.first_missed}",
    )


def unscanned(audit: Audit) -> Iterator[NotChecked]:
    """Yield this from a rule that should have seen every camera of every episode."""
    dataset = audit.dataset
    seen = sum(map(len, scanned(audit).cameras.values()))
    if unseen := sum(bool(e.length) for e in dataset.episodes.values()) * len(dataset.cameras) - seen:
        yield NotChecked(f"{count(unseen, 'recording')} of a camera in an episode cannot be read")
