"""How well `import --as pixels` finds the true appearance groups of the yardstick's healthy datasets.

    python -m benchmarks.inferred_groups FOLDER [--aside]

A pair of episodes is positive if both are in one group. Where no groups are found, no pair is.
"""

import argparse
import json
from collections import Counter
from itertools import combinations
from pathlib import Path

from benchmarks.yardstick.families import FAMILIES
from dr_audit.audit import AuditError, ImportRequest
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.importing.kind import import_kinds


def pairs(groups):
    return {(a, b) for a, b in combinations(groups, 2) if groups[a] == groups[b] is not None}


def score(root):
    catalog = open_catalog(root)
    rows = catalog.rows("SELECT episode_index, appearance FROM episodes ORDER BY 1")
    true = pairs({row["episode_index"]: row["appearance"] for row in rows})
    try:
        (records,) = import_kinds()["pixels"].read(ImportRequest(root, catalog.dataset))
    except AuditError:
        return Counter(datasets=1, none=1, true=len(true))
    episodes = records.attempts["episode_index"].to_pylist()
    found = pairs(dict(zip(episodes, records.groups["appearance"].index, strict=True)))
    return Counter(
        datasets=1, exact=int(found == true), true=len(true), found=len(found), both=len(found & true)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--aside", action="store_true", help="score the families that are set aside")
    options = parser.parse_args()
    for family in (each for each in FAMILIES.values() if each.aside == options.aside):
        roots = sorted((options.folder / family.name).glob("healthy.[0-9][0-9][0-9]"))
        total = sum(map(score, roots), Counter())
        f1 = round(2 * total["both"] / (total["true"] + total["found"]), 3) if total["true"] else None
        print(json.dumps({"family": family.name, "looks": family.looks, "f1": f1, **total}), flush=True)


if __name__ == "__main__":
    main()
