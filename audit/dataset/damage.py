"""What opening a dataset found wrong with it. Each cause is reported once, without its consequences."""

from collections import defaultdict
from collections.abc import Iterator

from dr_audit.audit.dataset.files import fault_findings, file_fault
from dr_audit.audit.dataset.info import INFO_PATH
from dr_audit.audit.dataset.reader import Dataset
from dr_audit.audit.findings import Finding
from dr_audit.audit.text import named


def table_findings(dataset: Dataset) -> list[Finding]:
    """Damage to the metadata and the rows."""
    pointing_at, rowless = defaultdict(list), []
    for episode in dataset.episodes.values():
        pointing_at[episode.declared_file].append(episode.index)
    faults = dict(dataset.rows.faults)
    for episode in dataset.episodes.values():
        path = episode.declared_file
        if episode.rows or path in faults:
            continue
        if path and (fault := file_fault(dataset.root, path)):
            faults[path] = fault
        else:
            rowless.append(episode.index)
    findings = fault_findings(
        [(fault, []) for fault in dataset.listing.faults]
        + [(fault, pointing_at[path]) for path, fault in faults.items()]
    )
    findings += _disagreements(dataset, [] if faults else rowless)
    return findings or list(_wrong_totals(dataset))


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
            remedy="Restore the episode metadata, or remove rows left over from another dataset.",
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
            remedy="Restore the dataset from a good copy, or delete these episodes.",
        )


def _wrong_totals(dataset: Dataset) -> Iterator[Finding]:
    totals = [
        ("total_episodes", dataset.info.total_episodes, len(dataset.episodes)),
        ("total_frames", dataset.info.total_frames, dataset.frame_count),
        ("total_tasks", dataset.info.total_tasks, len(dataset.listing.tasks)),
    ]
    wrong = [
        f"{name} is {said:,}, not {found:,}" for name, said, found in totals if said not in (None, found)
    ]
    if wrong:
        yield Finding(
            rule="totals-wrong",
            message=f"{INFO_PATH} does not count what is there: {'; '.join(wrong)}",
            files=[INFO_PATH],
            remedy=f"If files are missing, restore them. Otherwise correct the totals in {INFO_PATH}.",
        )
