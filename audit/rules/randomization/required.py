"""The regions that the user requires of the kept data."""

from dr_audit.audit.analyses.regions import attempt_tally, kept_tally
from dr_audit.audit.catalog import AmbiguousNameError
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.rules import Audit, Finding, Results, Unverifiable, examples, rule, subjects


@rule("randomization", about=subjects.REGIONS, follows_split=True)
def region_missed(audit: Audit) -> Results:
    """Too little of the kept data lies in a region that `--require` or `[[require]]` names.

    A range says what may be drawn, not what was kept. Uniform sampling almost never draws a corner, and
    keeping only successes empties the hard ones. With a split, only the training side counts. A condition
    that cannot be evaluated keeps the check from passing.

    Remedy: if the region is seldom drawn, reserve a bucket for it. If it is drawn but seldom kept, see why
    with `dr-audit triage`.
    """
    for region in audit.regions:
        try:
            kept = kept_tally(audit.catalog, region, audit.split.train if audit.split else None)
        except AmbiguousNameError:
            raise
        except AuditError as error:
            yield Unverifiable(str(error))
            continue
        if kept.share < region.min_share * (1 - 1e-9):
            drawn = attempt_tally(audit.catalog, region)
            yield Finding(
                message=f"{region} holds in {kept}, but {100 * region.min_share:g}% is required",
                evidence=examples([f"it holds in {drawn}, kept or not"] if drawn and drawn.total else []),
            )
