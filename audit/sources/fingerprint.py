"""One fingerprint for a whole dataset: its rows, videos, provenance, and the metadata that explains them.

It is four hashes end to end, one for each of those parts, so that a pin that fails can say what changed.
Users keep these in their CI settings: what is hashed, and how, must never change.
"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.digests import file_digest, json_digest
from dr_audit.audit.sources.provenance.sidecar_format import SIDECAR_PATH
from dr_audit.schemas.store import CLIPS_DIR, PROVENANCE_DIR

_DIGITS = 16
_THREADS = 4

_RUN = f"{PROVENANCE_DIR.as_posix()}/[!.]*"
# Only these count, so a README, labels or a download's cache can come and go.
_PATTERNS = {
    "rows": ["data/*/*.parquet"],
    "videos": [],
    "provenance": [
        SIDECAR_PATH,
        *(f"{_RUN}/{stem}.parquet" for stem in ("run", "parameters", "attempts", "draws")),
        *(f"{_RUN}/{stem}.journal" for stem in ("attempts", "draws")),
        f"{CLIPS_DIR}/*/*/*.mp4",
        f"{CLIPS_DIR}/*/*/trace.parquet",
    ],
    "metadata": [
        "meta/episodes/*/*.parquet",
        *(f"meta/{stem}.json" for stem in ("info", "stats", "modality")),
        *(f"meta/{stem}.jsonl" for stem in ("episodes", "episodes_stats", "tasks")),
        *(f"meta/{stem}.parquet" for stem in ("tasks", "subtasks")),
    ],
}


def dataset_fingerprint(
    dataset: Dataset, progress: Callable[[str, int, int], None] = lambda what, done, total: None
) -> str:
    """Reads every file once and decodes no frame. A missing or damaged file has its effect too."""
    parts = _files(dataset)
    paths = [path for paths in parts.values() for path in paths]
    digests: dict[str, str] = {}
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for path, digest in zip(paths, pool.map(lambda p: _digest(dataset.root, p), paths), strict=True):
            digests[path] = digest
            progress("Hashing files", len(digests), len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    return "".join(json_digest({path: digests[path] for path in paths})[:_DIGITS] for paths in parts.values())


def parse_fingerprint(text: str) -> str:
    """A fingerprint as a user pasted it. Raises ValueError."""
    fingerprint = text.strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{{_DIGITS * len(_PATTERNS)}}}", fingerprint):
        raise ValueError(f"a fingerprint is the {_DIGITS * len(_PATTERNS)} hex digits that `show` prints")
    return fingerprint


def changed_parts(a: str, b: str) -> list[str]:
    """Which of rows, videos, provenance and metadata differ between two fingerprints."""
    spans = (slice(start, start + _DIGITS) for start in range(0, len(a), _DIGITS))
    return [part for part, span in zip(_PATTERNS, spans, strict=True) if a[span] != b[span]]


def _files(dataset: Dataset) -> dict[str, list[str]]:
    root = dataset.root

    def found(*patterns: str) -> list[str]:
        paths = (path for pattern in patterns for path in root.glob(pattern) if not path.name.startswith("."))
        return [path.relative_to(root).as_posix() for path in paths]

    parts = {part: found(*patterns) for part, patterns in _PATTERNS.items()}
    # A row may name its picture instead of holding it.
    stills = {camera.key for camera in dataset.cameras if not camera.is_video}
    images = [path for path in found("images/*/*/*") if path.split("/")[1] in stills] if stills else []
    return parts | {"videos": [*dataset.video_episodes, *images]}


def _digest(root: Path, relative: str) -> str:
    with suppress(UnreadableError, OSError):
        return file_digest(inside(root, relative))
    return "unreadable"
