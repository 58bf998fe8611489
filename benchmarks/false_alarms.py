"""How often the statistical rules of `check` cry wolf, and how often they catch a fault.

Run: python benchmarks/false_alarms.py [--trials N] [--sizes 4 20 ...]

Healthy datasets of each size take turns among five kinds of sampler: plain, every declared shape, values
that repeat, batches, and a curriculum. A fifth of their attempts fail at random, and a quarter of their
episodes evaluate. Provenance is drawn afresh for each trial, and episodes every few trials. They have no
video. Target: at most 1% get any finding from a rule that is marked statistical.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.special import betaincinv

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dr_audit.audit.analyses.splits import SplitOptions, resolve_split
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.context import FALSE_ALARM_BUDGET
from dr_audit.audit.rules.verdict import run_rules
from dr_audit.audit.sources.dataset import open_dataset
from support.draws import COMMAND, WIDENING, drawn, healthy_runs, write_draws
from support.synthetic import trajectories, write_dataset

SIZES = [4, 8, 20, 100, 1000, 20_000]
POWER_SIZES = [8, 16, 30, 100, 1000]


def alarms(audit, rules):
    results = [result for each in run_rules(audit, rules).values() for result in each]
    if crashed := [result for result in results if "crashed" in getattr(result, "reason", "")]:
        raise RuntimeError(crashed)
    return {result.rule for result in results if isinstance(result, Finding) and result.severity != "info"}


def false_alarms(root, size, trials, rules):
    rng, found = np.random.default_rng(size), []
    attempts = size + size // 4
    for trial in range(trials):
        if trial % max(size // 20, 1) == 0:
            shutil.rmtree(root, ignore_errors=True)
            fingerprints = np.array(write_dataset(root, trajectories(size, 12, seed=[size, trial])))
            dataset = open_dataset(root)
        samplers = list(healthy_runs(rng, attempts).values())
        parameters, columns = samplers[trial % len(samplers)]()
        kept = rng.permutation(attempts) < size
        episodes = np.cumsum(kept) - 1
        columns |= {
            "outcome": np.where(kept, "success", "failure"),
            "episode_status": np.where(kept, "saved", "never_saved"),
            "episode_index": np.where(kept, episodes, None),
            "fingerprint": np.where(kept, fingerprints[episodes], None),
        }
        write_draws(root, parameters, **columns)
        catalog = Catalog(dataset)
        split = resolve_split(catalog, SplitOptions(eval=f"0:{size // 4}", claim="in-distribution"))
        found.append(alarms(Audit(catalog, split), rules))
    return found


def faults(rng, size):
    """By name: one faulty parameter, and the attempts' columns that it needs."""
    uniform, step = rng.random(size), np.linspace(0, 1999, size).astype(int)
    walk = np.abs((1 + np.cumsum(rng.uniform(-0.1, 0.1, size)) + 0.5) % 2 - 1)
    return {
        "mean drifts by half the range": (drawn(0.7 + 0.3 * uniform + np.linspace(0, 0.3, size)), {}),
        "random walk inside the range": (drawn(0.7 + 0.6 * walk), {}),
        "half of the range unused": (drawn(0.7 + 0.3 * uniform), {}),
        "triangular, not uniform": (drawn(rng.triangular(0.7, 1, 1.3, size)), {}),
        "clipped to the range": (drawn(np.clip(0.5 + uniform, 0.7, 1.3)), {}),
        "a 20% bucket at 5%": (drawn(np.where(uniform < 0.05, 0, rng.uniform(-1, 1, size)), COMMAND), {}),
        "a stage with no effect": (drawn(2 * uniform - 1, None, stages=WIDENING), {"step": step}),
    }


def power(root, size, trials):
    """The share of each fault that is found, in one parameter of ten."""
    rng, caught = np.random.default_rng(size), Counter()
    rules = [rule for rule in all_rules().values() if rule.statistical and rule.family == "randomization"]
    for _ in range(trials):
        for name, (faulty, columns) in faults(rng, size).items():
            parameters = healthy_runs(rng, size)["plain"]()[0] | {"ratio_0": faulty}
            caught[name] += bool(alarms(Audit(open_catalog(write_draws(root, parameters, **columns))), rules))
    return {name: hits / trials for name, hits in caught.items()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=1000, help="for each size up to 100; fewer above")
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES)
    parser.add_argument("--power-trials", type=int, default=50)
    arguments = parser.parse_args()
    rules = [rule for rule in all_rules().values() if rule.statistical]
    print("statistical rules:", ", ".join(rule.name for rule in rules))
    print(f"\n{'episodes':>9} {'datasets':>9} {'alarms':>7} {'share':>7} {'95% interval':>15}  by rule")
    over_budget, started = False, time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        for size in arguments.sizes:
            trials = max(round(arguments.trials * min((100 / size) ** 0.5, 1)), 5)
            found = false_alarms(Path(folder) / "healthy", size, trials, rules)
            hits, by_rule = sum(map(bool, found)), Counter(rule for each in found for rule in each)
            low = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0
            high = betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1
            over_budget |= low > FALSE_ALARM_BUDGET
            print(
                f"{size:>9,} {trials:>9,} {hits:>7} {hits / trials:>7.2%} {f'{low:.2%}-{high:.2%}':>15} ",
                ", ".join(f"{rule} {times}" for rule, times in by_rule.most_common()),
                flush=True,
            )
        if arguments.power_trials:
            shares = [power(Path(folder) / "faulty", size, arguments.power_trials) for size in POWER_SIZES]
            print(f"\n{'found, by attempts':<32}" + "".join(f"{size:>7,}" for size in POWER_SIZES))
            for name in shares[0]:
                print(f"{name:<32}" + "".join(f"{each[name]:>7.0%}" for each in shares))
    print(f"\n{time.process_time() - started:.0f} CPU-seconds")
    return int(over_budget)


if __name__ == "__main__":
    sys.exit(main())
