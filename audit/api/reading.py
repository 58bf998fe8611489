"""A dataset with the settings and the split that apply to it: all that a verdict rests on."""

from dataclasses import dataclass

from dr_audit.audit.analyses.splits import Split, SplitOptions
from dr_audit.audit.api.settings import Settings
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.verdict import CheckReport, Results, judge


@dataclass(frozen=True)
class Reading:
    catalog: Catalog
    settings: Settings
    options: SplitOptions
    """The flags, with what the settings add."""
    split: Split | None = None
    split_problem: str | None = None
    """Why the options give no split."""

    def required_split(self) -> Split | None:
        """None if no split is named. One that is named but cannot be used raises AuditError."""
        if self.split_problem:
            raise AuditError(self.split_problem)
        return self.split

    def audit(self, progress: Progress, cluster: str | None = None) -> Audit:
        """What the rules are given."""
        settings = self.settings
        return Audit(
            self.catalog, self.split, settings.depth, progress, cluster, settings.expect, settings.regions
        )

    def judge(self, audit: Audit, results: Results) -> CheckReport:
        return judge(audit, results, self.settings.fail_on, self.settings.waivers)
