"""The time that eval takes for a million rollouts, beside triage on the same attempts.

    python benchmarks/eval_scale.py [--rollouts 1000000] [--parameters 20]

The exit status is 1 if eval takes more CPU time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import failures


def measured(command, folder):
    """Seconds of CPU time and of the clock."""
    start = time.perf_counter()
    program = [sys.executable, "-c", "from dr_audit.audit.cli import main; main()"]
    process = subprocess.Popen([*program, command, folder], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start


def main(rollouts, parameters):
    with tempfile.TemporaryDirectory() as folder:
        made = failures.simulate(failures.noisy_threshold, 0, rollouts, parameters)
        made.write(Path(folder), seed=np.arange(rollouts, dtype=np.uint64))
        found = {command: measured(command, folder) for command in ("triage", "eval")}
    print("| Command | CPU seconds | Seconds |\n|---|---:|---:|")
    for command, (cpu, clock) in found.items():
        print(f"| `{command}` | {cpu:.1f} | {clock:.1f} |")
    return int(found["eval"][0] > found["triage"][0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rollouts", type=int, default=1_000_000)
    parser.add_argument("--parameters", type=int, default=20)
    sys.exit(main(**vars(parser.parse_args())))
