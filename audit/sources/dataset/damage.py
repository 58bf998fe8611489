"""What opening a dataset found wrong with it. Each cause is reported once, without its consequences."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset.files import REPAIR, fault_findings
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.dataset.reader import Dataset


def table_findings(dataset: Dataset) -> list[Finding]:
    """Damage to the metadata and the rows."""
    pointing_at, rowless = defaultdict(list), []
    for episode in dataset.episodes.values():
        pointing_at[episode.declared_file].append(episode.index)
    faults = dict(dataset.rows.faults)
    for episode in dataset.episodes.values():
        path = episode.declared_file
        if episode.rows or path in faults or episode.declared_length == 0:
            continue
        if path and (fault := dataset.storage.fault(path)):
            faults[path] = fault
        else:
            rowless.append(episode.index)
    findings = fault_findings(
        [(fault, []) for fault in dataset.listing.faults]
        + [(fault, pointing_at[path]) for path, fault in faults.items()]
    )
    if not dataset.info.is_lerobot:
        return findings or list(_no_episodes(dataset))
    findings += _disagreements(dataset, [] if faults else rowless)
    findings += _empty_episodes(dataset)
    findings += _stray_rows(dataset)
    if not faults and not dataset.listing.faults:
        findings += [*_no_episodes(dataset), *_numbering(dataset)]
    return [*(findings or _wrong_totals(dataset)), *_odd_templates(dataset)]


def video_findings(dataset: Dataset) -> list[Finding]:
    """Damage that shows in the outline of the video files."""
    return fault_findings(
        (fault, dataset.video_episodes[path]) for path, fault in dataset.video_faults.items()
    )


def _disagreements(dataset: Dataset, rowless: list[int]) -> Iterator[Finding]:
    episodes = dataset.episodes.values()
    if rowless:
        yield Finding(
            rule="episode-rows-missing",
            message=f"no data file has rows for {named('episode', rowless)}, which the metadata lists",
            episodes=rowless,
            remedy="Restore the data files from a good copy.",
        )
    unlisted = [episode.index for episode in episodes if not episode.listed]
    if unlisted and not dataset.listing.faults:
        yield Finding(
            rule="episode-unlisted",
            message=f"the metadata does not list {named('episode', unlisted)}, though the rows are there",
            episodes=unlisted,
            remedy=f"If files of meta/episodes/ are missing, restore them. {REPAIR}",
        )
    if uneven := [e for e in episodes if e.listed and e.rows and e.rows.count != e.declared_length]:
        indices = [episode.index for episode in uneven]
        yield Finding(
            rule="episode-length",
            message=f"the rows of {named('episode', indices)} do not match the length in the metadata",
            episodes=indices,
            evidence=[
                f"episode {e.index}: {e.length} rows, listed as {e.declared_length}" for e in uneven[:5]
            ],
            remedy=f"{REPAIR} Otherwise restore the data files from a good copy.",
        )


def _empty_episodes(dataset: Dataset) -> Iterator[Finding]:
    if empty := [e.index for e in dataset.episodes.values() if e.declared_length == 0 and not e.rows]:
        yield Finding(
            rule="episode-empty",
            message=f"the metadata lists {named('episode', empty)} with no frames",
            episodes=empty,
            remedy="Delete these episodes through `dr-audit edit`.",
        )


def _stray_rows(dataset: Dataset) -> Iterator[Finding]:
    strays = [
        span
        for episode in dataset.episodes.values()
        for span in dataset.rows.spans.get(episode.index, ())
        if span != episode.rows
    ]
    if strays:
        episodes, files = [span.episode for span in strays], sorted({span.path for span in strays})
        yield Finding(
            rule="data-file-stray",
            message=f"several data files have rows of {named('episode', episodes)}; LeRobot loads them all",
            episodes=episodes,
            files=files,
            evidence=[f"{path} is not where the metadata places them" for path in files[:5]],
            remedy="Run `dr-audit repair DATASET`, which sets only the leftover rows aside. "
            "These files may hold good episodes too.",
        )


def _no_episodes(dataset: Dataset) -> Iterator[Finding]:
    if not dataset.episodes:
        yield Finding(
            rule="dataset-empty",
            message="the dataset has no episodes",
            remedy="Record some, or copy the dataset again in full.",
        )


def _numbering(dataset: Dataset) -> Iterator[Finding]:
    listed = [episode.index for episode in dataset.episodes.values() if episode.listed]
    gaps = [range(a + 1, b) for a, b in pairwise([-1, *dataset.episodes]) if b > a + 1]
    if displaced := [index for index in listed if gaps and index > gaps[0].start]:
        skipped = ", ".join(f"{gap[0]}-{gap[-1]}" if gap[1:] else str(gap[0]) for gap in gaps[:5])
        yield Finding(
            rule="episode-gap",
            message=f"the episode numbers skip {skipped}{' and more' if gaps[5:] else ''}, "
            f"so LeRobot looks for {named('episode', displaced)} in the wrong place",
            episodes=displaced,
            remedy="Restore the missing episodes, or have `dr-audit repair DATASET` renumber the rest.",
        )


def _odd_templates(dataset: Dataset) -> Iterator[Finding]:
    effects = {"data_path": "the rows were found by scanning"}
    if any(camera.is_video for camera in dataset.cameras):
        effects["video_path"] = "no video can be found"
    for key, effect in effects.items():
        if fields := ", ".join(f"{{{name}}}" for name in dataset.info.unknown_fields(key)):
            yield Finding(
                rule="path-template",
                severity="warning" if key == "data_path" else "error",
                message=f"{key} in {INFO_PATH} has {fields}, which LeRobot does not fill in; {effect}",
                files=[INFO_PATH],
                remedy=f"Correct {key} in {INFO_PATH}, so that it names the files with LeRobot's own fields.",
            )


def _wrong_totals(dataset: Dataset) -> Iterator[Finding]:
    totals = [
        ("total_episodes", dataset.info.total_episodes, len(dataset.episodes)),
        ("total_frames", dataset.info.total_frames, dataset.frame_count),
        ("total_tasks", dataset.info.total_tasks, len(dataset.listing.tasks)),
    ]
    used = any(said not in (None, found) for _, said, found in totals)
    if not dataset.info.is_v3 and dataset.video_episodes:
        # LeRobot writes this one, and never reads it.
        totals.append(("total_videos", dataset.info.total_videos, len(dataset.video_episodes)))
    wrong = [
        f"{name} is {said:,}, not {found:,}" for name, said, found in totals if said not in (None, found)
    ]
    if wrong:
        yield Finding(
            rule="totals-wrong",
            severity="error" if used else "warning",
            message=f"{INFO_PATH} does not count what is there: {'; '.join(wrong)}",
            files=[INFO_PATH],
            remedy="If files are missing, restore them. Otherwise "
            + ("run `dr-audit repair DATASET`." if dataset.info.is_v3 else f"correct {INFO_PATH}."),
        )
