"""The data that the policies were trained on."""

from dataclasses import dataclass
from typing import Self

from dr_audit.audit.analyses.splits import TRAIN, Split, SplitOptions
from dr_audit.audit.analyses.splits.options import with_claim
from dr_audit.audit.catalog import Catalog


@dataclass(frozen=True)
class Training:
    catalog: Catalog
    split: Split
    """Without a split, every episode is on the training side."""

    @classmethod
    def of(cls, catalog: Catalog, split: Split | None, options: SplitOptions | None = None) -> Self:
        whole = Split({TRAIN: frozenset(catalog.dataset.episodes)}, "the whole dataset")
        return cls(catalog, split or with_claim(catalog, whole, options or SplitOptions()))

    @property
    def trained(self) -> str:
        """The condition for the attempts that a policy was shown."""
        if self.split.train >= self.catalog.dataset.episodes.keys():
            return self.catalog.kept
        return f"coalesce(episode_index IN (SELECT unnest({sorted(self.split.train)})), false)"
