"""Whether the frames decode, and are what their camera declares."""

from collections import defaultdict

import av

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, Notes, Results, noted, rule, subjects
from dr_audit.audit.rules.integrity.alignment import unscanned
from dr_audit.audit.rules.scanned import scanned


@rule("integrity", needs=("video",), about=subjects.CAMERAS, caused_by=("file-unreadable", "column-type"))
def frames_corrupt(audit: Audit) -> Results:
    """A video or an embedded image does not decode.

    LeRobot fails when it reaches the frame, or trains on the smear that the decoder makes of it. By
    default every packet's framing is checked and a few frames of each episode are decoded; `--deep`
    decodes them all.

    Remedy: restore the files from a good copy, or delete the episodes with `dr-audit edit`.
    """
    dataset, scan = audit.dataset, scanned(audit)
    notes: Notes = {}
    files, faults = set(), scan.faults
    for camera in dataset.cameras:
        scans = scan.cameras.get(camera.key, {})
        for episode in dataset.episodes.values():
            place = episode.videos.get(camera.key) if camera.is_video else episode.rows
            if place and place.path in faults:
                notes[episode.index] = str(faults[place.path])
                files.add(place.path)
            elif place and (found := scans.get(episode.index)) and found.broken:
                notes[episode.index] = f"{camera.name}, {named('frame', found.broken)}: {found.why_broken}"
                files.add(place.path)
    yield from noted(notes, "frames of {episodes} do not decode", files=files)
    if not faults:
        yield from unscanned(audit)


@rule("integrity", needs=("video",), about=subjects.CAMERAS)
def frame_size(audit: Audit) -> Results:
    """Frames have another width or height than their camera declares.

    A policy is built for the declared shape, and frames of two sizes cannot share a batch.

    Remedy: correct the camera's `shape` in `meta/info.json`, or encode the frames again in a copy.
    """
    notes: Notes = {}
    for camera in audit.dataset.cameras:
        for episode, found in scanned(audit).cameras.get(camera.key, {}).items():
            if camera.size and (wrong := found.sizes - {camera.size}):
                sizes = "{}x{}, declared as {}x{}".format(*min(wrong), *camera.size)
                notes[episode] = f"{camera.name} is {sizes}"
    yield from noted(notes, "frames of {episodes} are not of the declared size")
    yield from unscanned(audit)


@rule(
    "integrity",
    needs=("video",),
    about=subjects.VIDEOS,
    caused_by=("frame-size", "video-fps", "fps-mismatch"),
)
def video_declaration(audit: Audit) -> Results:
    """A camera's `info` gives another codec, size or frame rate than its videos have.

    Training does not read these. LeRobot's merge and delete do, and join videos without encoding them
    again, which breaks where codecs differ.

    Remedy: correct the camera's `info` in `meta/info.json`, or encode the videos again in a copy.
    """
    dataset, scan = audit.dataset, scanned(audit)
    wrong: dict[str, set[str]] = defaultdict(set)
    for camera in (camera for camera in dataset.cameras if camera.is_video):
        detail = camera.feature.detail
        codec = _canonical(detail("codec"))
        for episode, found in scan.cameras.get(camera.key, {}).items():
            path = dataset.episodes[episode].videos[camera.key].path
            width, height = min(found.sizes, default=(None, None))
            period = found.timing and found.timing.period
            rate = 1 / period if period else None
            if codec and codec != scan.files[path].codec:
                wrong[f"{camera.name} declares the codec {codec}, but is {scan.files[path].codec}"].add(path)
            for name, true in (("width", width), ("height", height), ("fps", rate)):
                said, slack = detail(name), 0.15 if name == "fps" else 0
                if true and isinstance(said, int | float) and abs(said - true) > slack * true:
                    wrong[f"{camera.name} declares the {name} {said}, but has {true:.4g}"].add(path)
    if wrong:
        first, *others = wrong
        yield Finding(
            severity="warning", message=first, files=sorted(set().union(*wrong.values())), evidence=others[:5]
        )


def _canonical(declared: object) -> str | None:
    """Datasets name the codec (`av1`), or its encoder (`libsvtav1`, `h264_nvenc`), or its tag (`avc1`)."""
    name = str(declared or "").lower().split("_")[0]
    for mode in ("r", "w"):
        try:
            return av.Codec(name, mode).canonical_name
        except ValueError:
            continue
    return {"avc1": "h264", "h265": "hevc", "mp4v": "mpeg4", "av01": "av1"}.get(name)
