"""Run `check` over the yardstick's datasets, and hold what it finds against the truth."""

import argparse
import json
import time
import zlib
from collections import Counter, defaultdict
from fnmatch import fnmatch
from pathlib import Path

from scipy.stats import binomtest

from dr_audit import audit
from dr_audit.audit.foundation.index_lists import format_ranges
from dr_audit.audit.rules.verdict import NO_SPLIT

from .expected import NOTED, RULES

ENOUGH_NAMED = 0.9
"""The share of a fault's episodes that its findings must name."""


def select(options):
    """The truth of each chosen dataset, with its folder."""
    truths = [
        json.loads(path.read_text()) | {"folder": str(path.with_suffix(""))}
        for path in sorted(options.folder.glob("*/*.json"))
    ]
    groups = defaultdict(list)
    for truth in sorted(truths, key=lambda truth: zlib.crc32(str(Path(truth["folder"]).parts[-2:]).encode())):
        if (
            truth["aside"] == options.aside
            and any(fnmatch(truth["family"], pattern) for pattern in options.families)
            and (options.twins or "twin_of" not in truth)
            and (options.large or not truth["folder"].endswith((".large", ".long")))
            and _is_wanted(truth, options)
        ):
            groups[truth["kind"], truth["family"] if truth["kind"] == "healthy" else ""].append(truth)
    chosen = [truth for (kind, _), group in groups.items() for truth in group[: _limit(kind, options)]]
    return sorted(chosen, key=lambda truth: truth["folder"])


def _limit(kind, options):
    return options.sample and options.sample * (4 if kind == "healthy" else 1)


def _is_wanted(truth, options):
    if options.rules and not (truth["healthy"] or RULES[truth["kind"]] & set(options.rules)):
        return False
    return any(fnmatch(truth["kind"], pattern) for pattern in options.kinds)


def check(truth, deep):
    start = time.process_time()
    try:
        report = audit.open(truth["folder"], config=False, **truth["split"]).check(deep=deep)
        findings = [finding.model_dump() for finding in report.findings]
        failure = report.error
        unjudged = {*report.not_applicable, *(s.rule for s in report.skipped if s.reason == NO_SPLIT)}
    except audit.AuditError as error:
        findings, failure, unjudged = [], str(error), set()
    if failure:
        findings.append({"rule": "(check failed)", "severity": "error", "message": failure})
    findings = [
        {key: finding.get(key) for key in ("rule", "severity", "message", "cohorts")}
        | {"episodes": _named(finding, truth)}
        for finding in findings
        if finding["rule"] not in truth.get("oddities", ())
    ]
    alarms = [finding for finding in findings if finding["severity"] != "info"]
    result = {key: truth.get(key) for key in ("folder", "family", "kind", "extent", "healthy", "twin_of")}
    result |= {"alarms": alarms, "unjudged": sorted(unjudged), "cpu_seconds": time.process_time() - start}
    if not truth["healthy"]:
        candidates = findings if truth["kind"] in NOTED else alarms
        counted = [finding for finding in candidates if finding["rule"] in RULES[truth["kind"]]]
        result |= {"miss": why_missed(truth, counted), "found_by": sorted({f["rule"] for f in counted})}
        result["blaming_healthy"] = sorted({f["rule"] for f in alarms if _innocent(truth, f)})
    return result


def _named(finding, truth):
    """A finding that names only attempts names their episodes."""
    kept = dict(enumerate(truth.get("attempt_episodes", ())))
    return finding.get("episodes") or sorted({kept.get(n) for n in finding.get("attempts", ())} - {None})


def _names_both_cohorts(truth, finding):
    return any(set(cohort) == set(truth["episodes"]) for cohort in finding["cohorts"] or ())


def _innocent(truth, finding):
    if _names_both_cohorts(truth, finding):
        return set()
    return set(finding["episodes"]) - {*truth["episodes"], *truth["involved"]}


def why_missed(truth, findings):
    """None if the fault was found. One of the whole dataset needs no episodes named."""
    if not findings:
        return "not found"
    if innocent := set().union(*(_innocent(truth, finding) for finding in findings)):
        return f"blames healthy episodes {format_ranges(sorted(innocent))}"
    if len(truth["episodes"]) == truth["total_episodes"] or any(
        _names_both_cohorts(truth, f) for f in findings
    ):
        return None
    unnamed = set(truth["episodes"]).difference(*(finding["episodes"] for finding in findings))
    if len(unnamed) > (1 - ENOUGH_NAMED) * len(truth["episodes"]):
        return f"does not name episodes {format_ranges(sorted(unnamed))}"
    return None


def rate(hits):
    """With its exact 95% interval."""
    hits = [bool(hit) for hit in hits]
    low, high = binomtest(sum(hits), len(hits)).proportion_ci() if hits else (0, 1)
    return {"count": sum(hits), "of": len(hits), "low": float(low), "high": float(high)}


def _rules(result, severity=None):
    return {alarm["rule"] for alarm in result["alarms"] if severity in (None, alarm["severity"])}


def summarize(results):
    """Re-encoded twins are not independent, so they count only as changed verdicts."""
    independent = [result for result in results if not result["twin_of"]]
    healthy = [result for result in independent if result["healthy"]]
    faulty = [result for result in independent if not result["healthy"]]
    by_folder = {Path(result["folder"]): result for result in independent}
    twins = [(by_folder.get(Path(r["folder"]).with_suffix("")), r) for r in results if r["twin_of"]]
    changes = {r["folder"]: sorted(_rules(first) ^ _rules(r)) for first, r in twins if first}
    rules = [each.rule for each in audit.explain().rules]
    found = [result for result in faulty if not result["miss"]]
    return {
        "healthy_warned": rate(map(_rules, healthy)),
        "healthy_with_error": rate(_rules(result, "error") for result in healthy),
        "faults_found": rate(not result["miss"] for result in faulty),
        "faulty_with_healthy_episodes_blamed": rate(result["blaming_healthy"] for result in faulty),
        "found_with_one_finding": rate(len(result["alarms"]) <= 1 for result in found),
        "verdict_changed_by_reencoding": rate(changes.values()),
        "changed_verdicts": {folder: rules for folder, rules in changes.items() if rules},
        "families": {
            family: {
                "healthy_warned": rate(_rules(r) for r in healthy if r["family"] == family),
                "found": rate(not r["miss"] for r in faulty if r["family"] == family),
            }
            for family in sorted({result["family"] for result in independent})
        },
        "kinds": {
            kind: {
                "found": rate(not r["miss"] for r in same),
                "findings_per_cause": sum(len(r["alarms"]) for r in same) / len(same),
            }
            for kind in RULES
            if (same := [result for result in faulty if result["kind"] == kind])
        },
        "rules": {
            rule: {
                "false_alarms": rate(rule in _rules(r) for r in healthy if rule not in r["unjudged"]),
                "kinds": sorted(kind for kind in RULES if rule in RULES[kind]),
                "found": rate(not r["miss"] for r in faulty if rule in RULES[r["kind"]]),
            }
            for rule in sorted(rules)
        },
        "cpu_seconds": sum(result["cpu_seconds"] for result in results),
        "datasets": results,
    }


def _text(rate):
    share = (
        f" = {rate['count'] / rate['of']:.1%} ({rate['low']:.1%} to {rate['high']:.1%})" if rate["of"] else ""
    )
    return f"{rate['count']}/{rate['of']}{share}"


def show(summary):
    print("\nFalse alarms")
    for result in summary["datasets"]:
        for alarm in result["alarms"] if result["healthy"] else ():
            print(f"  {result['folder']}: {alarm['severity']} {alarm['rule']}: {alarm['message']}")
    print("\nMisses, with the rules that did warn")
    for result in summary["datasets"]:
        if result.get("miss"):
            print(f"  {result['folder']}: {result['miss']} [{' '.join(sorted(_rules(result)))}]")
    print("\nVerdicts changed by re-encoding")
    for folder, rules in summary["changed_verdicts"].items():
        print(f"  {folder}: {' '.join(rules)}")
    print("\nKinds: found, findings per cause, and the other rules that warned")
    for kind, scores in summary["kinds"].items():
        same = [result for result in summary["datasets"] if result["kind"] == kind and not result["twin_of"]]
        others = Counter(rule for result in same for rule in _rules(result) - RULES[kind])
        listed = ", ".join(f"{rule} {count}" for rule, count in others.most_common(4))
        found = "{count}/{of}".format(**scores["found"])
        print(f"  {kind:34}{found:>6}{scores['findings_per_cause']:5.1f}  {listed}")
    print("\nHealthy datasets warned, by rule")
    for rule, scores in summary["rules"].items():
        if scores["false_alarms"]["count"]:
            print(f"  {rule:34}{_text(scores['false_alarms'])}")
    print("\nFamilies: healthy warned; faults found")
    for family, scores in summary["families"].items():
        print(f"  {family:16}{_text(scores['healthy_warned']):40}{_text(scores['found'])}")
    print()
    for name, value in summary.items():
        if isinstance(value, dict) and "of" in value:
            print(f"{name.replace('_', ' '):38}{_text(value)}")
    print(f"{len(summary['datasets'])} datasets in {summary['cpu_seconds']:.0f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--aside", action="store_true", help="the families set aside, in place of the others")
    parser.add_argument("--families", nargs="+", default=["*"], help="names or patterns")
    parser.add_argument("--kinds", nargs="+", default=["*"], help="names or patterns; `healthy` is one")
    parser.add_argument("--rules", nargs="+", help="only the faults that these should find, and the healthy")
    parser.add_argument("--sample", type=int, help="N datasets of each kind, and 4N healthy of each family")
    parser.add_argument("--twins", action="store_true", help="also the re-encoded copies")
    parser.add_argument(
        "--large", action="store_true", help="also those with large pictures or many episodes"
    )
    parser.add_argument("--depth", nargs="+", choices=("default", "deep"), default=["default"])
    parser.add_argument("--json", type=Path, help="where to write every rate and result")
    parser.add_argument("--rates", type=Path, help="where to write each rule's counts, for the rules page")
    options = parser.parse_args()
    if not (truths := select(options)):
        parser.error(f"no dataset in {options.folder} matches")
    document = {"families": "aside" if options.aside else "tuning"}
    for depth in options.depth:
        print(f"== {document['families']} families, {depth} depth")
        document[depth] = summarize([check(truth, depth == "deep") for truth in truths])
        show(document[depth])
    if options.json:
        options.json.write_text(json.dumps(document, indent=1))
    if options.rates:
        lines = [
            f'"{rule}": '
            + json.dumps({key: [each[key]["count"], each[key]["of"]] for key in ("false_alarms", "found")})
            for rule, each in document[options.depth[0]]["rules"].items()
        ]
        options.rates.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
