"""Everything on disk that the verdict rests on, and whether it has changed."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from dr_audit.audit.analyses.splits import Split, SplitOptions, resolve_split
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.api.settings import Settings
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.stamps import stamp
from dr_audit.audit.sources.dataset.hub import is_hub_address
from dr_audit.audit.sources.dataset.locate import locate
from dr_audit.audit.sources.label_files import LABELS_PATH, label_paths

LABELS = "the labels"


class Inputs:
    """It looks at sizes and times only. One thread at a time may use it."""

    def __init__(self, data: AuditedDataset, settings: Settings, root: Path) -> None:
        self._data = data
        self._seen: dict[object, object] = {"settings": settings, data.name: root}
        self._looked_ns = data.opened_ns

    def changed(self, options: SplitOptions) -> list[str]:
        """What has changed since the last call, in words."""
        now = time.time_ns()
        changed = list(dict.fromkeys(self._changed(options)))
        self._looked_ns = now
        return changed

    def _changed(self, options: SplitOptions) -> Iterator[str]:
        datasets = {self._data.name: "the dataset"}
        if options.eval_dataset:
            datasets.setdefault(options.eval_dataset, "the eval dataset")
        for typed, name in datasets.items():
            if is_hub_address(typed):  # a commit never changes, although more of it may be downloaded
                if typed == self._data.name and self._written(label_paths(self._data.root)[1]):
                    yield LABELS
                continue
            try:
                root: Path | None = locate(typed)  # a link or a repo id may lead elsewhere by now
            except AuditError:
                root = None
            if self._differs(typed, root):
                yield name
            if root and self._written(root, leave_out=(root / LABELS_PATH.parent,)):
                yield name
            if root and self._written(*label_paths(root)):
                yield LABELS if typed == self._data.name else name
        yield from (
            path.name for path in (options.split, options.train_config) if path and self._written(path)
        )
        try:
            settings: Settings | str = self._data.settings()
        except AuditError as error:
            settings = str(error)
        if self._differs("settings", settings):
            yield "the settings"

    def _differs(self, key: object, value: object) -> bool:
        before, self._seen[key] = self._seen.get(key, value), value
        return before != value

    def _written(self, *paths: Path, leave_out: tuple[Path, ...] = ()) -> bool:
        # Files are read before they are first looked at, which keeps the start quick. So the clock decides.
        found, is_new = stamp(paths, leave_out), paths not in self._seen
        return self._differs(paths, found) or (is_new and found.changed_ns >= self._looked_ns)


def reads_labels(settings: Settings, split: Split | None) -> bool:
    """Whether a condition of the check may name the `label` or `note` column."""
    conditions = [region.where for region in settings.regions]
    conditions += [split.group, split.hold_out or ""] if split else []
    return any(re.search(r"\b(label|note)", condition, re.IGNORECASE) for condition in conditions)


def still_names(catalog: Catalog, options: SplitOptions, split: Split | None) -> bool:
    """Whether the options come to this split now. One that undo brought back may be older than the files."""
    try:
        fresh = resolve_split(catalog, options)
    except AuditError:
        return False
    if not (fresh and split):
        return fresh is split
    return all(
        getattr(fresh, name) == getattr(split, name) for name in ("sides", "claim", "group", "hold_out")
    )
