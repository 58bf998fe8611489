"""What reading finds wrong. The readers make these findings; here they get their place among the rules."""

from collections.abc import Iterator
from functools import partial

from dr_audit.audit.rules import (
    Audit,
    Finding,
    NotChecked,
    Subject,
    Unverifiable,
    row_measure,
    rule,
    subjects,
)
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.audit.sources.dataset.locate import hub_commit
from dr_audit.audit.sources.provenance.sidecar_format import SIDECAR_PATH


@row_measure
def _reached(audit: Audit, batch: RowBatch) -> None:
    """Damage inside a Parquet file shows only once its rows have been read."""


def all_found(audit: Audit) -> list[Finding]:
    audit.measured(_reached)
    return audit.catalog.reading_findings(videos=audit.depth != "quick")


def _found(audit: Audit, name: str) -> Iterator[Finding]:
    return (finding for finding in audit.shared(all_found) if finding.rule == name)


_reading_rule = partial(rule, diagnosis=_found)

_SIDECAR = Subject("no sidecar of the course", lambda audit: (audit.dataset.root / SIDECAR_PATH).exists())
_VALUES = Subject(
    _SIDECAR.lacking, lambda audit: _SIDECAR.is_present(audit) or any(_found(audit, "provenance-bad-value"))
)
_PROVENANCE_FILES = Subject(
    "no provenance", lambda audit: not any(f.rule == "provenance-missing" for f in audit.shared(all_found))
)
_LABELS = Subject(
    "no labels",
    lambda audit: audit.catalog.labels.findings or audit.catalog.value("SELECT count(*) FROM stored_labels"),
)


@_reading_rule("integrity", about=subjects.DATASET)
def file_missing() -> None:
    """A file that the metadata names is not there.

    LeRobot fails when it first reaches the file, which can be hours into training.

    Remedy: download or copy what is missing again.
    """


@rule("integrity", about=Subject("not from the Hub", lambda audit: hub_commit(audit.dataset.root)))
def file_not_downloaded(audit: Audit) -> Iterator[NotChecked]:
    """The Hub has a file that this copy in the cache lacks.

    Nothing is known to be wrong with the file. It was not read, so `check` cannot pass.

    Remedy: name the dataset as `hf://owner/name`, and each command downloads what it needs.
    """
    for finding in _found(audit, "file-not-downloaded"):
        yield Unverifiable(
            f"{finding.message}; check hf://{audit.catalog.repo_id} to download what is needed"
        )


@_reading_rule("integrity", about=subjects.DATASET)
def file_lfs_pointer() -> None:
    """A file is a Git LFS pointer: a few lines of text that stand for the real one.

    The dataset was cloned without Git LFS, so its content was never fetched.

    Remedy: run `git lfs pull` in the dataset.
    """


@_reading_rule("integrity", about=subjects.DATASET)
def file_unfinished() -> None:
    """A Parquet file has no footer, or a video ends early.

    A download that stopped early does this. So does a recording that was killed: LeRobot alone writes
    footers only in `finalize()`, though `meta/info.json` counts each episode as soon as it is saved.

    Remedy: repeat the download. After a crash, run `dr-audit repair DATASET` before you resume.
    """


@_reading_rule("integrity", about=subjects.DATASET)
def file_unreadable() -> None:
    """A file is there, but its content is corrupt or is not what its name says.

    Nothing in it can be trained on or audited.

    Remedy: restore the file from a good copy.
    """


@_reading_rule("integrity", about=subjects.DATASET)
def path_outside() -> None:
    """A path in the metadata is absolute, or climbs out of the dataset with `..`.

    The dataset would read other files on each machine. dr-audit does not open such a path.

    Remedy: correct the path templates and camera keys in `meta/info.json`.
    """


@_reading_rule("integrity", about=subjects.LEROBOT_PARQUET)
def path_template() -> None:
    """A path template in `meta/info.json` has a field that LeRobot does not know, such as `{episode_file}`.

    Another loader wrote the dataset for itself. dr-audit finds the rows by scanning, so `data_path` gives
    only a warning, but LeRobot fails wherever it uses the template.

    Remedy: write the template with `chunk_index` and `file_index` in v3.0, or with `episode_chunk` and
    `episode_index` in v2.
    """


@_reading_rule("integrity", about=subjects.LEROBOT)
def totals_wrong() -> None:
    """The totals in `meta/info.json` do not count the episodes, frames or tasks that are there.

    LeRobot sizes its sampler from them, and numbers the next recorded episode from them. Wrong totals
    usually mean that a part of the dataset was left behind.

    Remedy: restore the missing files, or run `dr-audit repair DATASET`.
    """


@_reading_rule("integrity", about=(subjects.EPISODES, subjects.LEROBOT))
def episode_rows_missing() -> None:
    """The metadata lists an episode that has no rows in any data file.

    LeRobot finds frames by row position, so every later episode is read from the wrong rows.

    Remedy: restore the data files from a good copy.
    """


@_reading_rule("integrity", about=(subjects.ROWS, subjects.LEROBOT))
def episode_unlisted() -> None:
    """The data files have rows of an episode that the metadata does not list.

    LeRobot loads every file under `data/`, so it would train on rows that have no task and no video.

    Remedy: restore the episode metadata. After a crash, run `dr-audit repair DATASET` before you resume.
    """


@_reading_rule("integrity", about=(subjects.ROWS, subjects.LEROBOT))
def episode_length() -> None:
    """An episode has more or fewer rows than the metadata says.

    Action chunks and history windows then cross into the neighbouring episode.

    Remedy: after a crash, run `dr-audit repair DATASET`. Otherwise restore the data files from a good copy.
    """


@_reading_rule("integrity", about=(subjects.EPISODES, subjects.LEROBOT))
def episode_empty() -> None:
    """The metadata lists an episode of no frames.

    LeRobot takes an episode without rows for an incomplete download, and tries to fetch the dataset.

    Remedy: delete the episode through `dr-audit edit`.
    """


@_reading_rule("integrity", about=(subjects.EPISODES, subjects.LEROBOT))
def episode_gap() -> None:
    """The episodes are not numbered 0, 1, 2 and so on.

    Resuming after a crash does this, because LeRobot numbers on from the episodes that it lost. It looks
    episodes up by position, so each one after the gap gets another's range of rows and another's video.

    Remedy: restore the missing episodes, or run `dr-audit repair DATASET` to number the rest from 0.
    """


@_reading_rule("integrity", about=(subjects.ROWS, subjects.LEROBOT_PARQUET))
def data_file_stray() -> None:
    """More than one data file has rows of the same episode.

    LeRobot loads every file under `data/`, whatever the metadata says. A backup, a file left over from an
    earlier upload, or a save that was cut off doubles those rows and shifts all later ones.

    Remedy: run `dr-audit repair DATASET`, which sets only the leftover rows aside. Their file may hold good
    episodes too.
    """


@_reading_rule("integrity", about=subjects.DATASET)
def dataset_empty() -> None:
    """The dataset has no episodes.

    There is nothing to train on, and nothing for the other rules to judge.

    Remedy: record some, or copy the dataset again in full.
    """


@rule("provenance")
def provenance_missing(audit: Audit) -> Iterator[Finding]:
    """The dataset has no provenance.

    Seeds, groups and draws are then unknown. LeRobot's delete, split and merge tools drop provenance
    without a word, which is why this is an error.

    Remedy: after an edit, run `dr-audit relink DATASET --from ORIGINAL`. If its pipeline wrote seeds or
    draws down elsewhere, run `dr-audit import`. A dataset that never had any passes with
    `--ignore provenance-missing`, and still gets every other check.
    """
    # To the commands that only show a dataset, it is a plain fact.
    return (each.model_copy(update={"severity": "error"}) for each in _found(audit, "provenance-missing"))


@_reading_rule("provenance", about=_PROVENANCE_FILES)
def provenance_unreadable() -> None:
    """A provenance file is corrupt, cut short, missing from its run, or past a size limit.

    The attempts of that run are unknown. Other runs and the episodes are still audited.

    Remedy: restore the file from a good copy.
    """


@_reading_rule("provenance", needs=("provenance",), about=_VALUES)
def provenance_bad_value() -> None:
    """A value in the course's sidecar is missing, of the wrong type, not finite, or contradicts another.

    That value counts as unknown. The rest of the attempt, and of the file, is still used.

    Remedy: restore the sidecar that the recording wrote.
    """


@_reading_rule(
    "provenance", needs=("provenance",), about=_SIDECAR, caused_by=("attempt-gap", "failure-saved-as-success")
)
def provenance_summary() -> None:
    """The summary in the course's sidecar does not count the attempts that it lists.

    Attempts were added, removed or changed after the recording, so the yield cannot be trusted.

    Remedy: restore the sidecar that the recording wrote.
    """


@_reading_rule(
    "provenance",
    needs=("provenance",),
    about=subjects.DATASET,
    caused_by=("attempt-gap", "provenance-bad-value"),
)
def provenance_mismatch() -> None:
    """Attempts and episodes disagree in count, length or fingerprint.

    The dataset was changed after it was recorded, or the provenance is another dataset's. An attempt in
    doubt is given no episode, so that no frames ever appear under the wrong seeds.

    Remedy: after an edit, run `dr-audit relink DATASET --from ORIGINAL`.
    """


@_reading_rule("provenance", needs=("provenance",), about=subjects.EPISODES, caused_by=("episode-gap",))
def provenance_stale() -> None:
    """Episodes are no longer at the indices that the provenance records.

    dr-audit matched them by their fingerprints, but a program that reads the stored index would pair
    them with the wrong attempts.

    Remedy: run `dr-audit relink DATASET --from ORIGINAL`.
    """


@_reading_rule("provenance", about=_LABELS)
def labels_unreadable() -> None:
    """The file of labels and notes is corrupt.

    Its labels are missing from the `labels` view. dr-audit never overwrites it, so no new one is saved.

    Remedy: restore the file, or move it away to start afresh.
    """


@_reading_rule("provenance")
def recording_in_progress() -> None:
    """A recorder is writing to the dataset right now.

    Its files may change while they are read, and more episodes are to come.

    Remedy: check again when the recording has ended.
    """
