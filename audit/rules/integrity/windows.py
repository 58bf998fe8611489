"""The rules for each way in which rows and video frames fail to line up."""

from functools import partial

from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, noted, rule, subjects
from dr_audit.audit.rules.integrity.alignment import alignment, unscanned
from dr_audit.audit.rules.integrity.common import incomplete
from dr_audit.audit.rules.integrity.counters import counters
from dr_audit.audit.rules.scanned import scanned

_ROW_CAUSES = ("episode-length", "fps-mismatch", "frame-index", "timestamp-order", "rollouts-joined")
_MESSAGES = {
    "video-window-missing": "the metadata does not place every camera for {episodes}",
    "video-window-overlap": "the video windows of {episodes} overlap",
    "video-length": "the video is not as long as the rows in {episodes}",
    "video-ends-early": "the video ends before the rows of {episodes} do",
    "video-off-grid": "the video windows of {episodes} miss the frame grid",
    "video-frames-dropped": "frames are missing from the video of {episodes}",
    "timestamp-off-frames": "the timestamps of {episodes} miss their video frames",
    "video-fps": "the video of {episodes} does not run at the dataset's {fps} fps",
}


def _misaligned(audit: Audit, name: str) -> Results:
    found, info = alignment(audit), audit.dataset.info
    message = _MESSAGES[name].replace("{fps}", f"{info.fps:g}")
    gaps = counters(audit).gaps if name == "timestamp-off-frames" else {}
    for finding in noted(dict(sorted(found.notes[name].items())), message, files=found.files[name]):
        causes = [f"episode {index}: {gaps[index]}" for index in finding.episodes if index in gaps]
        yield finding.model_copy(update={"evidence": finding.evidence + causes[:2]})
    by_metadata_alone = name.startswith("video-window") or (name == "video-length" and info.is_v3)
    if not by_metadata_alone:
        yield from [NotChecked("--quick reads no frames")] if audit.depth == "quick" else unscanned(audit)


_alignment_rule = partial(rule, "integrity", about=subjects.VIDEOS, diagnosis=_misaligned)


@_alignment_rule(caused_by=("path-template",))
def video_window_missing() -> None:
    """The metadata does not say where in the videos a camera's part of an episode is.

    LeRobot fails at the episode's first frame.

    Remedy: restore the episode metadata and `video_path`, or remove the camera from `meta/info.json`.
    """


@_alignment_rule(caused_by=("fps-mismatch",))
def video_window_overlap() -> None:
    """Two episodes claim the same frames of a video.

    One of them trains on the other's pictures. A wrong file index, or an offset that a merge did not
    carry over, does this.

    Remedy: correct the windows under `meta/episodes/`, or leave the episodes out with `dr-audit split
    --exclude`.
    """


@_alignment_rule(caused_by=_ROW_CAUSES)
def video_length() -> None:
    """A camera has more or fewer frames in an episode than the episode has rows.

    With too few, the last rows show the next episode or nothing. With too many, the video holds frames
    of something else: up to LeRobot 0.6.0, `clear_episode_buffer()` leaves a discarded attempt's images
    behind, and they end up after a shorter next episode.

    Remedy: have the recording loop remove the staged images of a discarded attempt, and delete the episodes
    with `dr-audit edit`.
    """


@_alignment_rule(needs=("video",), caused_by=_ROW_CAUSES)
def video_ends_early() -> None:
    """An episode's window passes the end of its video file.

    LeRobot fails on the last rows. If the frames were lost earlier in the file, every episode after that
    point shows the wrong pictures as well.

    Remedy: restore the video from a good copy, or correct the file index and the window under
    `meta/episodes/`.
    """


@_alignment_rule(needs=("video",), caused_by=_ROW_CAUSES)
def video_off_grid() -> None:
    """An episode's window, or the frames in it, lie between the times that its rows ask for.

    LeRobot fails unless a frame is within 0.0001 s of `from_timestamp` plus the row's timestamp.

    Remedy: under `meta/episodes/`, set `from_timestamp` to the time of the episode's first frame.
    """


@_alignment_rule(needs=("video",), caused_by=_ROW_CAUSES)
def video_frames_dropped() -> None:
    """A video has holes where some rows should have their frames.

    LeRobot fails on each of those rows.

    Remedy: restore the video from a good copy, or delete the episodes with `dr-audit edit`.
    """


@_alignment_rule(needs=("video",), caused_by=(*_ROW_CAUSES, "non-finite"))
def timestamp_off_frames() -> None:
    """The rows' timestamps are not the times of their video frames.

    This happens when rows take the wall clock while the video is encoded at an even rate. LeRobot fails
    unless a frame is within `tolerance_s` (0.0001 s) of each row. With a larger tolerance, the rows drift
    onto other frames. Uneven timestamps that do land on their frames are fine.

    Remedy: set `timestamp` to `frame_index / fps`.
    """


@_alignment_rule(needs=("video",), caused_by=("fps-mismatch",))
def video_fps() -> None:
    """A video's frame rate is not the dataset's.

    Rows then fall between frames, or on those of another moment.

    Remedy: in a copy of the dataset, encode the video again at the dataset's `fps`.
    """


@rule("integrity", needs=("video",), about=subjects.VIDEOS)
def video_frames_unused(audit: Audit) -> Results:
    """A video file has frames that no episode claims.

    After taking a subset of a dataset, this only wastes space. Otherwise frames were added without moving
    the windows, and the episodes after them show the wrong pictures; `--deep` finds that.

    Remedy: none is needed if `--deep` finds nothing.
    """
    if reason := incomplete(audit):
        yield reason
        return
    scan, found = scanned(audit), alignment(audit)
    unused = {path: file.frames for path, file in scan.files.items() if file.frames and not file.fault}
    for key, episodes in scan.cameras.items():
        for index, each in episodes.items():
            if each.timing and (path := audit.dataset.episodes[index].videos[key].path) in unused:
                unused[path] -= each.timing.frames
    troubled = set().union(*found.files.values())
    if paths := [path for path, frames in unused.items() if frames > 0 and path not in troubled]:
        yield Finding(
            severity="info",
            message=f"no episode claims {count(sum(unused[path] for path in paths), 'frame')} of the videos",
            files=paths,
        )
