"""The rules for each way in which rows and video frames fail to line up."""

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import subjects
from dr_audit.audit.rules.context import Audit
from dr_audit.audit.rules.integrity.alignment import alignment, unscanned
from dr_audit.audit.rules.integrity.common import DELETE, Results, about, incomplete
from dr_audit.audit.rules.integrity.counters import counters
from dr_audit.audit.rules.rule import NotChecked, rule
from dr_audit.audit.rules.scanned import scanned

_ROW_CAUSES = ("episode-length", "fps-mismatch", "frame-index", "timestamp-order", "rollouts-joined")
_CORRECT = f"Correct the windows under meta/episodes/, or else {DELETE}."


def _noted(audit: Audit, name: str, message: str, remedy: str = _CORRECT, *, packets: bool = True) -> Results:
    found = alignment(audit)
    yield from about(name, dict(sorted(found.notes[name].items())), message, remedy, files=found.files[name])
    if packets:
        yield from [NotChecked("--quick reads no frames")] if audit.depth == "quick" else unscanned(audit)


@rule("integrity", about=subjects.VIDEOS)
def video_window_missing(audit: Audit) -> Results:
    """The metadata does not say where in the videos a camera's part of an episode is.

    LeRobot fails at the episode's first frame.

    Remedy: restore the episode metadata and `video_path`, or remove the camera from `meta/info.json`.
    """
    message = "the metadata does not place every camera for {episodes}"
    return _noted(audit, "video-window-missing", message, packets=False)


@rule("integrity", about=subjects.VIDEOS, caused_by=("fps-mismatch",))
def video_window_overlap(audit: Audit) -> Results:
    """Two episodes claim the same frames of a video.

    One of them trains on the other's pictures. A wrong file index, or an offset that a merge did not
    carry over, does this.

    Remedy: correct the windows in the episode metadata, or delete the episodes.
    """
    return _noted(audit, "video-window-overlap", "the video windows of {episodes} overlap", packets=False)


@rule("integrity", about=subjects.VIDEOS, caused_by=_ROW_CAUSES)
def video_length(audit: Audit) -> Results:
    """A camera has more or fewer frames in an episode than the episode has rows.

    With too few, the last rows show the next episode or nothing. With too many, the video holds frames
    of something else: up to LeRobot 0.6.0, `clear_episode_buffer()` leaves a discarded attempt's images
    behind, and they end up after a shorter next episode.

    Remedy: delete the episode. When discarding an attempt, delete its staged images too.
    """
    message = "the video is not as long as the rows in {episodes}"
    remedy = f"Have the recording loop delete the staged images of a discarded attempt, and {DELETE}."
    return _noted(audit, "video-length", message, remedy, packets=not audit.dataset.info.is_v3)


@rule("integrity", needs=("video",), about=subjects.VIDEOS, caused_by=_ROW_CAUSES)
def video_ends_early(audit: Audit) -> Results:
    """An episode's window passes the end of its video file.

    LeRobot fails on the last rows. If the frames were lost earlier in the file, every episode after that
    point shows the wrong pictures as well.

    Remedy: restore the video, or correct the file index and the window.
    """
    remedy = "Restore the video from a good copy, or correct the file index and window under meta/episodes/."
    return _noted(audit, "video-ends-early", "the video ends before the rows of {episodes} do", remedy)


@rule("integrity", needs=("video",), about=subjects.VIDEOS, caused_by=_ROW_CAUSES)
def video_off_grid(audit: Audit) -> Results:
    """An episode's window, or the frames in it, lie between the times that its rows ask for.

    LeRobot fails unless a frame is within 0.0001 s of `from_timestamp` plus the row's timestamp.

    Remedy: set `from_timestamp` to the time of the episode's first frame.
    """
    return _noted(audit, "video-off-grid", "the video windows of {episodes} miss the frame grid")


@rule("integrity", needs=("video",), about=subjects.VIDEOS, caused_by=_ROW_CAUSES)
def video_frames_dropped(audit: Audit) -> Results:
    """A video has holes where some rows should have their frames.

    LeRobot fails on each of those rows.

    Remedy: restore the video, or delete the episode.
    """
    remedy = f"Restore the video from a good copy, or {DELETE}."
    return _noted(audit, "video-frames-dropped", "frames are missing from the video of {episodes}", remedy)


@rule("integrity", needs=("video",), about=subjects.VIDEOS, caused_by=(*_ROW_CAUSES, "non-finite"))
def timestamp_off_frames(audit: Audit) -> Results:
    """The rows' timestamps are not the times of their video frames.

    This happens when rows take the wall clock while the video is encoded at an even rate. LeRobot fails
    unless a frame is within `tolerance_s` (0.0001 s) of each row. With a larger tolerance, the rows drift
    onto other frames. Uneven timestamps that do land on their frames are fine.

    Remedy: set `timestamp` to `frame_index / fps`.
    """
    gaps = counters(audit).gaps
    message = "the timestamps of {episodes} miss their video frames"
    for result in _noted(audit, "timestamp-off-frames", message, "Set timestamp to frame_index / fps."):
        if isinstance(result, Finding):
            extra = [f"episode {index}: {gaps[index]}" for index in result.episodes if index in gaps]
            yield result.model_copy(update={"evidence": result.evidence + extra[:2]})
        else:
            yield result


@rule("integrity", needs=("video",), about=subjects.VIDEOS, caused_by=("fps-mismatch",))
def video_fps(audit: Audit) -> Results:
    """A video's frame rate is not the dataset's.

    Rows then fall between frames, or on those of another moment.

    Remedy: in a copy of the dataset, encode the video again at the dataset's `fps`.
    """
    message = f"the video of {{episodes}} does not run at the dataset's {audit.dataset.info.fps:g} fps"
    return _noted(audit, "video-fps", message, "In a copy, encode the video again at the dataset's fps.")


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
            rule="video-frames-unused",
            severity="info",
            message=f"no episode claims {count(sum(unused[path] for path in paths), 'frame')} of the videos",
            files=paths,
        )
