"""How often triage names a cause that is not there, and how often it finds one that is.

    python benchmarks/triage_calibration.py [--runs 1000] [--attempts 100] [--parameters 20]

Each run is one seeded simulation of a scenario in tests/support/failures.py. The exit status is 1 if more
than 5% of runs without a cause name a driver, or a planted threshold is named in fewer than 95%.
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import failures

TARGETED = (failures.sharp_threshold, failures.noisy_threshold, failures.soft_threshold)


def main(runs, attempts, parameters):
    print(f"{runs} runs a scenario, of {attempts:,} attempts with {parameters} parameters\n")
    print("| Scenario | Every cause named | A wrong one blamed | Left undecided | CPU seconds a run |")
    print("|---|---:|---:|---:|---:|")
    missed = False
    for scenario in failures.WITHOUT_CAUSE + failures.WITH_CAUSE:
        start, found, wrong, undecided = time.process_time(), 0, 0, 0
        for seed in range(runs):
            made = failures.simulate(scenario, seed, attempts, parameters)
            blamed = made.blamed()
            found += made.causes <= set().union(*blamed)
            wrong += any(names.isdisjoint(made.causes) for names in blamed)
            undecided += any(len(names) > 1 for names in blamed)
        power = f"{found / runs:.1%}" if made.causes else "no cause"
        seconds = (time.process_time() - start) / runs
        print(
            f"| {scenario.__name__.replace('_', ' ')} | {power} | {wrong / runs:.1%} | "
            f"{undecided / runs:.1%} | {seconds:.2f} |",
            flush=True,
        )
        missed |= found < 0.95 * runs if scenario in TARGETED else not made.causes and wrong > 0.05 * runs
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--parameters", type=int, default=20)
    sys.exit(main(**vars(parser.parse_args())))
