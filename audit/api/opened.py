"""What every command starts from: the catalog as the disk now has it, the settings, and the split."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dr_audit.audit.analyses.splits import SplitOptions, resolve_split
from dr_audit.audit.analyses.splits.column import knowing_split, names_split
from dr_audit.audit.analyses.splits.options import OPTION_NAMES, NoSidesError
from dr_audit.audit.api.arguments import (
    Place,
    SplitArguments,
    as_flags,
)
from dr_audit.audit.api.reading import Reading
from dr_audit.audit.api.settings import Settings, load_settings, settings_file
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.stamps import Stamp, stamp
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.hub import is_hub_address
from dr_audit.audit.sources.dataset.locate import locate
from dr_audit.schemas.store import CLIPS_DIR

if TYPE_CHECKING:
    from dr_audit.audit.analyses.evaluation import Training


class OpenDataset:
    """It serves the commands of `AuditedDataset`, the command line and the TUI, and is not public."""

    def __init__(
        self,
        name: Place,
        flags: SplitOptions = SplitOptions(),  # noqa: B008 (it is frozen)
        config: Place | bool = True,
        progress: Progress = unreported,
        *,
        follows_changes: bool = False,
    ) -> None:
        self.opened_ns = time.time_ns()
        self._downloads = is_hub_address(os.fspath(name))
        self.name = os.fspath(name) if self._downloads else str(Path(name))
        self.flags, self.config, self.progress = flags, config, progress
        self.root = locate(self.name, progress)
        self._follows_changes = follows_changes and not self._downloads  # a commit never changes
        self._has_rows = False
        self._opened: tuple[Stamp | None, Catalog] | None = None

    @property
    def catalog(self) -> Catalog:
        return self._catalog(with_rows=True)

    @property
    def catalog_of_metadata(self) -> Catalog:
        """The same, without downloading any rows for it."""
        return self._catalog(with_rows=False)

    def catalog_for(self, query: str, split: SplitArguments | None = None) -> Catalog:
        """The one to ask a user's query of. The split is read only if the query uses it."""
        catalog = self.catalog
        if not names_split(catalog, query):
            return catalog
        reading = self._read_with(split or {})
        return knowing_split(reading.catalog, reading.split, query)

    def _catalog(self, *, with_rows: bool) -> Catalog:
        with_rows |= not self._downloads
        # Clips can be very many, and the catalog holds nothing of them.
        now = stamp([self.root], leave_out=[self.root / CLIPS_DIR]) if self._follows_changes else None
        if self._opened is None or self._opened[0] != now or with_rows > self._has_rows:
            dataset = Dataset(
                self.root, progress=self._report, downloads=self._downloads, with_rows=with_rows
            )
            self._opened, self._has_rows = (now, Catalog(dataset)), with_rows
        return self._opened[1]

    def _report(self, what: str, done: int, total: int) -> None:
        self.progress(what, done, total)  # whichever it is by then

    def settings(self) -> Settings:
        if self.config is False:
            return Settings()
        return load_settings(None if self.config is True else Path(self.config))

    def read(self, options: SplitOptions | None = None) -> Reading:
        """The one place that says which split applies. `options` replace the flags and the settings' own."""
        settings = self.settings()
        return self._reading(settings, options or self._options({}, settings))

    def training(self, arguments: SplitArguments | None = None) -> Training:
        """What a policy was trained on. Rollouts are its evaluation, so a claim needs no other side."""
        from dr_audit.audit.analyses.evaluation import Training

        settings = self.settings()
        options = self._options(arguments or {}, settings)
        sides = options if options.side_flags else replace(options, claim=None, group=None, hold_out=None)
        return Training.of(self.catalog, self._reading(settings, sides).required_split(), options)

    def reopened(self) -> Self:
        return type(self)(self.name, self.flags, self.config, self.progress)

    def _read_with(
        self, arguments: SplitArguments, *, with_rows: bool = True, tests_claim: bool = False
    ) -> Reading:
        settings = self.settings()
        options = self._options(arguments, settings)
        reading = self._reading(settings, options, with_rows=with_rows, tests_claim=tests_claim)
        reading.required_split()
        return reading

    def _options(self, arguments: Mapping[str, Any], settings: Settings) -> SplitOptions:
        flags = replace(as_flags(arguments).over(self.flags), from_files=frozenset())
        return flags.over(settings.own_split_options)

    def _reading(
        self, settings: Settings, options: SplitOptions, *, with_rows: bool = True, tests_claim: bool = True
    ) -> Reading:
        """Unless it `tests_claim`, a command has no need of sides for a claim that the settings make."""
        # A split may know its episodes by their values.
        catalog = self._catalog(with_rows=with_rows or bool(options.side_flags))
        try:
            return Reading(catalog, settings, options, resolve_split(catalog, options))
        except AuditError as error:
            if (
                isinstance(error, NoSidesError)
                and not tests_claim
                and not any(map(options.flag, OPTION_NAMES))
            ):
                return Reading(catalog, settings, options)
            keys = [name for name in sorted(options.from_files) if name != "split"]
            file = settings_file(None if isinstance(self.config, bool) else Path(self.config))
            origin = f" ({file} sets {', '.join(keys).replace('_', '-')})" if keys else ""
            return Reading(catalog, settings, options, split_problem=f"{error}{origin}")
