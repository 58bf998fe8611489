"""The fingerprint that a user pinned."""

from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects
from dr_audit.audit.sources.fingerprint import changed_parts, dataset_fingerprint


@rule("integrity", about=subjects.FINGERPRINT)
def fingerprint_changed(audit: Audit) -> Results:
    """The dataset is not the one that `--expect` pins.

    Its rows, videos, provenance or metadata have changed since the fingerprint was taken, so results
    from then and now are not about the same data. Copying a dataset or labelling it changes nothing.

    Remedy: see what changed with `dr-audit diff`. If it was meant, pin what `dr-audit show` now prints.
    """
    if audit.expect and (found := dataset_fingerprint(audit.dataset, audit.progress)) != audit.expect:
        parts = ", ".join(changed_parts(audit.expect, found))
        yield Finding(
            message=f"the dataset is not the expected one: it differs in its {parts}",
            evidence=[f"expected {audit.expect}", f"found    {found}"],
        )
