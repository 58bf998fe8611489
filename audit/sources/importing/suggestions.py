"""What a dataset without provenance could import. It looks at few files, and at little of each."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.locate import as_argument, cached_repo_id, hub_commit
from dr_audit.audit.sources.importing.kind import SOURCE_ERRORS, ImportKind, import_kinds

_ENTRIES_OF_A_FOLDER = 100
_SUGGESTED = 3
_BULK = ("data", "videos", "images", "meta", "episodes")


def import_commands(dataset: Dataset) -> list[str]:
    """Those for what was written down, or else one that infers."""
    if not dataset.root.is_dir() or not dataset.episodes:
        return []
    # Only an address lets a command download what it needs.
    address = f"hf://{cached_repo_id(dataset.root)}@{hub_commit(dataset.root)}"
    is_remote = hub_commit(dataset.root) and dataset.is_partly_downloaded
    start = ["dr-audit", "import", address if is_remote else dataset.argument]
    found = [(kind, path) for path in _places(dataset.root) if (kind := _describing(path, dataset))]
    # A recording's files share their stem, and importing one reads them all.
    written = {(kind, path.with_suffix("")): path for kind, path in reversed(found) if not kind.infers}
    commands = [[*start, "--from", as_argument(path)] for path in reversed(written.values())]
    commands = commands or [[*start, "--as", kind.name] for kind, _ in found]
    return list(dict.fromkeys(map(shlex.join, commands)))[:_SUGGESTED]


def _places(root: Path) -> Iterator[Path]:
    """The dataset, what lies in it, and the files beside it."""
    yield root
    for folder in (root, root / "meta", root.parent):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(islice(entries, _ENTRIES_OF_A_FOLDER), key=lambda entry: entry.name):
                is_extra = folder == root and entry.name not in _BULK and entry.is_dir()
                if not entry.name.startswith(".") and (is_extra or entry.is_file()):
                    yield Path(entry.path)


def _describing(path: Path, dataset: Dataset) -> ImportKind | None:
    for kind in import_kinds().values():
        with suppress(*SOURCE_ERRORS):
            if kind.seems_to_describe(path, dataset):
                return kind
    return None
