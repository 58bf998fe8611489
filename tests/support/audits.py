"""Running rules in tests."""

from dr_audit.audit.analyses.splits import SplitOptions, resolve_split
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.verdict import check, run_rules


def audit_of(root, depth="default", **split_options):
    catalog = open_catalog(root)
    return Audit(catalog, resolve_split(catalog, SplitOptions(**split_options)), depth)


def rules_where(wanted):
    rules = list(filter(wanted, all_rules().values()))
    assert rules
    return rules


def findings_of(rule, root, **options):
    """What one rule finds. It must not crash."""
    results = run_rules(audit_of(root, **options), [all_rules()[rule]])[rule]
    assert not [r for r in results if not isinstance(r, Finding) and "crashed" in r.reason], results
    return [result for result in results if isinstance(result, Finding)]


def alarms(root, **options):
    """The names of all rules that give an error or a warning, as `check` reports them."""
    return [finding.rule for finding in _alarms(root, **options)]


def _alarms(root, **options):
    report = check(audit_of(root, **options))
    assert not [skipped for skipped in report.skipped if "the rule crashed" in skipped.reason], report.skipped
    return [finding for finding in report.findings if finding.severity != "info"]


def only(rule, root, **options):
    """The finding of the one rule that raises an alarm."""
    found = _alarms(root, **options)
    assert [finding.rule for finding in found] == [rule], [(f.message, f.evidence) for f in found]
    return found[0]
