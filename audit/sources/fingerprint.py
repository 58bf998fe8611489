"""One fingerprint for a whole dataset: its rows, videos, provenance, and the metadata that explains them.

It is four hashes end to end, one for each of those parts, so that a pin that fails can say what changed.
Users keep these in their CI settings: what is hashed, and how, must never change.
"""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.digests import file_digest, json_digest
from dr_audit.audit.sources.provenance.source import provenance_sources

_DIGITS = 16
_THREADS = 4

_PARTS = ("rows", "videos", "provenance", "metadata")
# Only these count, so a README, labels or a download's cache can come and go.
_METADATA = [
    "meta/episodes/*/*.parquet",
    *(f"meta/{stem}.json" for stem in ("info", "stats", "modality")),
    *(f"meta/{stem}.jsonl" for stem in ("episodes", "episodes_stats", "tasks")),
    *(f"meta/{stem}.parquet" for stem in ("tasks", "subtasks")),
]


def dataset_fingerprint(dataset: Dataset, progress: Progress = unreported) -> str:
    """Reads every file once and decodes no frame. A missing or damaged file has its effect too."""
    dataset.download_footage(progress)
    parts = _files(dataset)
    paths = [path for paths in parts.values() for path in paths]
    digests: dict[str, str] = {}
    pool, stop = ThreadPoolExecutor(_THREADS), Event()
    try:
        for path, digest in zip(
            paths, pool.map(lambda p: _digest(dataset.storage.folder, p, stop), paths), strict=True
        ):
            digests[path] = digest
            progress("Hashing files", len(digests), len(paths))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    # A dataset that is one file or table stays the same under another name.
    own_name = "" if dataset.storage.folder == dataset.root else dataset.root.name
    named = ({path.removeprefix(own_name): digests[path] for path in paths} for paths in parts.values())
    return "".join(json_digest(part)[:_DIGITS] for part in named)


def fingerprint_at_hand(dataset: Dataset, progress: Progress) -> str | None:
    """None if a part of the dataset is not downloaded. Its commit identifies it then."""
    return None if dataset.is_partly_downloaded else dataset_fingerprint(dataset, progress)


def parse_fingerprint(text: str) -> str:
    """A fingerprint as a user pasted it. Raises ValueError."""
    fingerprint = text.strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{{_DIGITS * len(_PARTS)}}}", fingerprint):
        raise ValueError(f"a fingerprint is the {_DIGITS * len(_PARTS)} hex digits that `show` prints")
    return fingerprint


def changed_parts(a: str, b: str) -> list[str]:
    """Which of rows, videos, provenance and metadata differ between two fingerprints."""
    spans = (slice(start, start + _DIGITS) for start in range(0, len(a), _DIGITS))
    return [part for part, span in zip(_PARTS, spans, strict=True) if a[span] != b[span]]


def _files(dataset: Dataset) -> dict[str, list[str]]:
    root = dataset.root

    def found(*patterns: str) -> list[str]:
        paths = (path for pattern in patterns for path in root.glob(pattern) if not path.name.startswith("."))
        return [path.relative_to(dataset.storage.folder).as_posix() for path in paths]

    def stored(paths: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(file for path in paths for file in dataset.storage.files_of(path)))

    # A row may name its picture instead of holding it.
    stills = {camera.key for camera in dataset.cameras if not camera.is_video}
    images = [path for path in found("images/*/*/*") if path.split("/")[1] in stills] if stills else []
    return {
        "rows": stored(path for path in dataset.storage.row_files() if not Path(path).name.startswith(".")),
        "videos": [*stored(dataset.video_episodes), *images],
        "provenance": found(*(pattern for source in provenance_sources() for pattern in source.files)),
        "metadata": found(*_METADATA),
    }


def _digest(root: Path, relative: str, stop: Event) -> str:
    with suppress(UnreadableError, OSError):
        return file_digest(inside(root, relative), stop)
    return "unreadable"
