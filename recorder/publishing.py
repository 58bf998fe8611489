"""Uploading a dataset without the files that only its recording needs.

LeRobot uploads every file under a dataset's root, and takes no patterns to leave out. So it is shown another
root: a temporary folder of links to the files that belong on the Hub. The dataset itself is not changed.
"""

import copy
import dataclasses
import inspect
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.recorder.credentials import hide_secrets
from dr_audit.recorder.privacy import scrub_run
from dr_audit.recorder.resume import readable_episodes, settled
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.store import (
    CLIPS_DIR,
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    clip_paths,
    read_run,
    run_entries,
    write_run,
)

_WORKING_FILE = re.compile(
    rf"""
    \.cache/huggingface/ .*
    | (?:meta/labels|{CLIPS_DIR.as_posix()})/ (?:.*/)? \. .*   # locks and drafts
    | (?:.*/)? \.[^/]+\.tmp                                    # a write that a kill cut short
    """,
    re.VERBOSE,
)
_EPISODE_FILE = r"((data|meta/episodes|videos/[^/]+)/chunk-(\d+)/file-(\d+)\.(?:parquet|mp4))"
_CLIP_OR_TRACE = re.compile(rf"{CLIPS_DIR.as_posix()}/[^/]+/\d+/[^/]+")


def push_to_hub(dataset: Any, *args: Any, **kwargs: Any) -> Any:
    """As `LeRobotDataset.push_to_hub`, with the same arguments. `push_videos=False` holds back clips too.

    Raises DamagedFileError, before anything is sent, if a run cannot be read.
    """
    arguments = inspect.signature(dataset.push_to_hub).bind(*args, **kwargs).arguments
    with tempfile.TemporaryDirectory(prefix="dr-audit-upload-") as folder:
        stage_upload(Path(dataset.root), Path(folder), videos=arguments.get("push_videos", True))
        staged = copy.copy(dataset)
        staged.root = Path(folder)
        result = staged.push_to_hub(*args, **kwargs)
        if not arguments.get("allow_patterns") and _remove_superseded(staged, arguments.get("branch")):
            result = staged.push_to_hub(*args, **kwargs)  # to move the tag that LeRobot downloads
        return result


def _remove_superseded(dataset: Any, branch: str | None) -> bool:
    """Remove from the Hub the small files of an earlier upload that have since been packed into large ones.

    LeRobot loads every table that it finds, and would see their episodes twice. False if there are none.
    """
    from huggingface_hub import CommitOperationDelete, HfApi

    if not (used := _used_files(dataset.root)):
        return False
    api, repo = HfApi(), {"repo_id": dataset.repo_id, "repo_type": "dataset", "revision": branch}
    prefix = f"{subfolder}/" if (subfolder := getattr(dataset.meta, "subfolder", None)) else ""
    superseded = [
        CommitOperationDelete(path)
        for path in api.list_repo_files(**repo)
        if (file := re.fullmatch(re.escape(prefix) + _EPISODE_FILE, path))
        and (file[2], int(file[3]), int(file[4])) not in used
        and not (dataset.root / file[1]).exists()
    ]
    if superseded:
        api.create_commit(**repo, operations=superseded, commit_message="Remove files that no episode uses")
    return bool(superseded)


def _used_files(root: Path) -> set[tuple[str, int, int]]:
    """The folder, chunk and number of each file that an episode names, whether it was downloaded or not."""
    used: set[tuple[str, int, int]] = set()
    for path in root.glob("meta/episodes/*/*.parquet"):
        table = pq.read_table(path)
        for folder, _, column in (name.rpartition("/") for name in table.column_names):
            if column == "chunk_index":
                chunks, files = (table[f"{folder}/{kind}_index"].to_pylist() for kind in ("chunk", "file"))
                used.update((folder, chunk, file) for chunk, file in zip(chunks, files, strict=True))
    return used


def stage_upload(root: Path, staging: Path, *, videos: bool) -> None:
    """Fill `staging` with what is published of the dataset at `root`."""
    files = {name: root / name for name in _file_names(root)}
    named_clips: set[str] = set()
    for run_id, entry in run_entries(root).items():
        if entry.is_dir():
            records = _published_run(root, entry)
            write_run(staging / PROVENANCE_DIR / run_id, records)
            named_clips.update(clip_paths(records))
        else:
            files[(PROVENANCE_DIR / run_id).as_posix()] = entry
    for name, source in files.items():
        # The clips of a run that was set aside stay on disk, where no record names them.
        if _CLIP_OR_TRACE.fullmatch(name) and (
            name not in named_clips or (name.endswith(".mp4") and not videos)
        ):
            continue
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).symlink_to(source.absolute())


def _file_names(root: Path) -> Iterator[str]:
    """Of everything but provenance and working files."""
    for path in root.rglob("*"):
        name = path.relative_to(root)
        if path.is_file() and not (
            name.is_relative_to(PROVENANCE_DIR) or _WORKING_FILE.fullmatch(name.as_posix())
        ):
            yield name.as_posix()


def _published_run(root: Path, folder: Path) -> RunRecords:
    """The run as it stands, in the form of a closed one: no recorder will ever finish the copy."""
    try:
        records = read_run(folder)
    except DamagedFileError as error:
        error.add_note(f"Nothing was uploaded. Restore {error.path}, or move its folder out of the dataset.")
        raise
    records = settled(records, readable_episodes(root, records.attempts))
    run = records.run
    if run.status == "recording":
        run = run.model_copy(update={"status": "incomplete"})
    # The release that recorded it may have hidden less.
    reasons = records.attempts["failure_reason"]
    distinct = reasons.drop_null().unique()
    hidden = pa.array(map(hide_secrets, distinct.to_pylist()), pa.string())
    attempts = with_columns(records.attempts, failure_reason=hidden.take(pc.index_in(reasons, distinct)))
    return dataclasses.replace(records, run=scrub_run(run), attempts=attempts)
