"""How often eval calls equal policies different, and gives a weak region to a policy that has none.

    python benchmarks/eval_calibration.py [--runs 2000] [--region-runs 400]

Each run is one seeded simulation of a design in tests/support/rollouts.py. The exit status is 1 if a share of
false alarms is above 5%.
"A lead" makes each further policy better by 1 in log odds, in a fifth as many runs.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.rollouts import DESIGNS

LEAD = 1.0


def main(runs, region_runs):
    print("| Design | Called different | A lead found | A weak region given |\n|---|---:|---:|---:|")
    worst = 0
    for name, design in DESIGNS.items():
        different = sum(map(design.calls_different, range(runs))) / runs
        found = sum(design.calls_different(seed, LEAD) for seed in range(runs // 5)) / (runs // 5)
        weak = sum(map(design.finds_a_region, range(region_runs))) / region_runs
        print(f"| {name} | {different:.1%} | {found:.0%} | {weak:.1%} |", flush=True)
        worst = max(worst, different, weak)
    return int(worst > 0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--region-runs", type=int, default=400)
    sys.exit(main(**vars(parser.parse_args())))
