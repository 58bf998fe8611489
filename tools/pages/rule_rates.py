"""The table of measured rates that ends the rules page."""

import json
from fnmatch import fnmatch
from pathlib import Path

RATES = Path(__file__).resolve().parents[2] / "benchmarks/yardstick/rates.json"

# These compare what is stored or declared, with no threshold. A new rule is not exact until it is listed.
_EXACT = """
    file-* path-* column-* provenance-* contract-* history-* metadata-encoding totals-wrong dataset-empty
    data-file-stray episode-empty episode-gap episode-length episode-list-order episode-rows-missing
    episode-unlisted episode-leak frame-index frame-size frames-corrupt row-index row-range pointer-stale
    splits-stale splits-not-trained task-list task-mismatch task-unknown non-finite timestamp-order
    timestamp-off-frames video-window-* video-length video-ends-early video-off-grid video-frames-*
    stats-missing fingerprint-changed labels-unreadable clip-unreadable recording-in-progress run-incomplete
    attempt-gap *-schedule failure-* seed-leak seed-reused rollout-seed-leak hold-out-unmet ood-unmet
    distribution-differs region-missed draw-out-of-range draw-not-finite draw-undeclared stage-never-reached
    not-unit-length previous-action-mismatch
"""

_INTRODUCTION = """\
## How often each rule is right

An *exact* rule compares what is stored or declared, and needs no threshold. The others weigh evidence, and
can err. The counts are from the simulated scenes that no rule was tuned on, at the default depth, and the
[benchmarks](../benchmarks.md#rules) give the method. A healthy dataset counts for a rule only if the rule
applied to it. Where several rules may find a kind of fault, it counts for each of them.

| Rule | Exact | Healthy datasets with an alarm | Planted faults found |
|---|---|---:|---:|"""


def rates_table(rules):
    measured = json.loads(RATES.read_text())
    lines = [_INTRODUCTION]
    for name in (rule.rule for rule in rules):
        exact = "yes" if any(fnmatch(name, pattern) for pattern in _EXACT.split()) else "no"
        alarms, found = "not measured", "not measured"
        if rates := measured.get(name):
            alarms = (
                "{} of {}".format(*rates["false_alarms"]) if rates["false_alarms"][1] else "did not apply"
            )
            found = "{} of {}".format(*rates["found"]) if rates["found"][1] else "none planted"
        lines.append(f"| [{name}](#{name}) | {exact} | {alarms} | {found} |")
    return "\n".join(lines)
