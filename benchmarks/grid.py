"""Every command, through each interface, on every shape of dataset in benchmarks/grid_data.py.

Run: python benchmarks/grid.py FOLDER [--shapes SHAPE ...] [--work NAME ...] [--repeats N] [--processor]

FOLDER keeps the generated datasets. Each has a twin with other draws and rows, which `diff` compares it
with, and which stands for a policy's rollouts in `eval` and `plan`. `import` reads its attempts as CSV.
A command is a new process, which prints its text. `inspect` runs in a pseudo-terminal until its first
screen. `API` opens the dataset in a program that has imported dr-audit, and checks, triages and queries it.
`Recorder` is only the constructor, after a recorder that made no attempt. A time is the least of the repeats,
in which the shapes take turns.
"""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from grid_data import SHAPES, generated

from support.terminal import Terminal

COMMANDS = {
    "check": "check {data} --eval-split 0.2 --claim in-distribution",
    "show": "show {data}",
    "sql": "sql {data} 'SELECT outcome, avg(ratio_1) FROM attempts GROUP BY ALL'",
    "triage": "triage {data}",
    "coverage": "coverage {data} --by ratio_0 --by ratio_1",
    "split": "split {data} --output {scratch}/split.json",
    "diff": "diff {data} {twin}",
    "import": "import {scratch}/imported --from {data}.csv",
    "eval": "eval {twin} --trained-on {data}",
    "plan": "plan {data} --rollouts {twin} --episodes 100 --output {scratch}/plan.json",
}
PROGRAMS = {
    "API": """
from dr_audit.audit import open
start()
data = open(root, eval_split=0.2, claim="in-distribution")
data.check(), data.triage(), data.sql("SELECT outcome, count(*) FROM attempts GROUP BY ALL")
stop()
""",
    "Recorder": """
from dr_audit.recorder import Recorder
shutil.copytree(f"{root}/meta/provenance", f"{scratch}/meta/provenance")
Recorder(scratch).close()
start()
with Recorder(scratch):
    stop()
""",
}
PRELUDE = """
import shutil, sys, time
root, scratch = sys.argv[1:]
start = stop = lambda: print(time.perf_counter(), time.process_time())
"""


def finished(process, started):
    """Seconds of the clock and of the processor, and peak memory in megabytes."""
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) > 1:
        sys.exit(f"{process.args} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(work, folder):
    with tempfile.TemporaryDirectory() as scratch:
        places, started = {"data": folder / "data", "twin": folder / "twin"}, time.perf_counter()
        if work in COMMANDS:
            words = [word.format(scratch=scratch, **places) for word in shlex.split(COMMANDS[work])]
            command = [Path(sys.executable).with_name("dr-audit"), *words]
            return finished(subprocess.Popen(command, stdout=subprocess.DEVNULL), started)
        if work in PROGRAMS:
            command = [sys.executable, "-c", PRELUDE + PROGRAMS[work], places["data"], scratch]
            program = subprocess.Popen(command, stdout=subprocess.PIPE)
            *_, megabytes = finished(program, started)
            clock, processor, later_clock, later_processor = map(float, program.stdout.read().split())
            return later_clock - clock, later_processor - processor, megabytes
        with Terminal("inspect", places["data"]) as terminal:
            terminal.wait_for(r"attempt \d+ ", timeout=600)
            terminal.process.kill()
            return finished(terminal.process, started)


def main():
    everything = [*COMMANDS, "inspect", *PROGRAMS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:-1])
    parser.add_argument("--work", nargs="+", choices=everything, default=everything)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--processor", action="store_true", help="seconds of all threads, for a busy machine")
    options = parser.parse_args()
    # An installed package has its bytecode; a checkout may not.
    for package in ("audit", "recorder", "schemas", "tui"):
        compileall.compile_dir(Path(find_spec(f"dr_audit.{package}").origin).parent, quiet=2)
    folders = {shape: generated(options.folder, shape) for shape in options.shapes}
    costs = {(shape, work): [] for work in options.work for shape in options.shapes}
    for _ in range(options.repeats):
        for shape, work in costs:
            costs[shape, work].append(cost := measure(work, folders[shape]))
            print(
                "{} {}: {:.2f} s, {:.2f} s of processor, {:,.0f} MB".format(work, shape, *cost),
                file=sys.stderr,
            )
    for title, place, digits in (("Seconds", int(options.processor), 2), ("Megabytes", 2, 0)):
        print(f"\n| {title} | {' | '.join(options.work)} |\n|---|{'--:|' * len(options.work)}")
        for shape in options.shapes:
            least = (min(cost[place] for cost in costs[shape, work]) for work in options.work)
            print(f"| {shape} | {' | '.join(f'{value:,.{digits}f}' for value in least)} |")


if __name__ == "__main__":
    main()
