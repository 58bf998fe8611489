"""`check`, `triage`, `diff` and a new `Recorder` on the same amount of data in other shapes.

Run: python benchmarks/shapes.py FOLDER [--only SHAPE ...] [--repeats N]

FOLDER keeps the generated datasets. Each has 2,000 attempts, and `diff` compares it with a twin that has
other draws and rows. A command is a new process, which prints its text. Times are processor seconds of all
threads from start to exit, the least of the repeats. The shapes take turns. Ratios are to the plain one.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
import pyarrow as pa

from dr_audit import audit, schemas
from dr_audit.recorder import Recorder
from dr_audit.schemas import Attempt, Draw, Parameter, Run, Uniform
from dr_audit.schemas.arrow import conform, to_table
from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run
from support.damage import to_v2
from support.synthetic import kept, trajectories, write_dataset

ATTEMPTS = 2_000
RANGE = Uniform(low=0.5, high=1.5)
SHAPES = {
    "plain": {},
    "300-parameters": {"parameters": 300},
    "2000-parameters": {"parameters": 2_000},
    "200-runs": {"runs": 200},
    "v2.1": {"version": "v2.1"},
}


def generate(root, seed, parameters=30, runs=1, version=None):
    """The plain shape is v3.0, with 30 parameters in one run. Low values of the first parameter fail."""
    draws = np.random.default_rng(seed).uniform(RANGE.low, RANGE.high, (ATTEMPTS, parameters))
    succeeded = draws[:, 0] > 0.6
    fingerprints = write_dataset(root, trajectories(succeeded.sum(), seed=seed), episode_stats=True)
    names, episodes, before = (
        [f"ratio_{number}" for number in range(parameters)],
        succeeded.cumsum() - 1,
        None,
    )
    for number, indices in enumerate(np.split(np.arange(ATTEMPTS), runs)):
        started = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        run_id = f"{started:%Y%m%d-%H%M%S}-{seed:06x}"
        run = Run(run_id=run_id, collector="shapes", status="complete", started_at=started, resumes=before)
        ends = (
            kept(episodes[index], fingerprints) | {"outcome": "success"}
            if succeeded[index]
            else {"outcome": "failure", "failure_reason": "slipped"}
            for index in indices
        )
        attempts = [
            Attempt(run_id=run_id, attempt_index=index, seed=seed * ATTEMPTS + index, **end)
            for index, end in zip(indices.tolist(), ends, strict=True)
        ]
        drawn = {"run_id": [run_id] * draws[indices].size, "attempt_index": indices.repeat(parameters)}
        drawn |= {"parameter": names * len(indices), "value": draws[indices].ravel()}
        declared = [Parameter(run_id=run_id, name=n, category="physics", distribution=RANGE) for n in names]
        records = RunRecords(run, declared, to_table(Attempt, attempts), conform(Draw, pa.table(drawn)))
        write_run(root / PROVENANCE_DIR / run_id, records)
        before = run_id
    if version:
        to_v2(root, version)


def generated(folder, shape, seed):
    root = folder / f"{shape}-{seed}"
    if not root.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        generate(draft, seed, **SHAPES[shape])
        draft.rename(root)
    return root


def command(*arguments):
    process = subprocess.Popen(
        [Path(sys.executable).with_name("dr-audit"), *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime


def recorder_start(root):
    """Only the constructor, on a copy of the provenance."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(root / PROVENANCE_DIR, copy / PROVENANCE_DIR)
        started = time.process_time()
        with Recorder(copy):
            return time.process_time() - started


WORK = {
    "`check`": lambda a, b: command("check", a, "--eval-split", "0.2", "--claim", "in-distribution"),
    "`triage`": lambda a, b: command("triage", a),
    "`diff`": lambda a, b: command("diff", a, b),
    "A new `Recorder`": lambda a, b: recorder_start(a),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # An installed package has its bytecode; a checkout may not.
    for package in (audit, schemas):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    shapes = dict.fromkeys(["plain", *options.only])
    twins = {shape: [generated(options.folder, shape, seed) for seed in (1, 2)] for shape in shapes}
    print(f"| | {' | '.join(shapes)} |\n|---|{'---|' * len(shapes)}")
    for name, work in WORK.items():
        plain, *others = np.min([[work(*twins[s]) for s in shapes] for _ in range(options.repeats)], axis=0)
        cells = [f"{plain:.2f} s", *(f"{seconds:.2f} s, {seconds / plain:.1f}x" for seconds in others)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
