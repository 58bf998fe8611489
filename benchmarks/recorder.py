"""What recording costs. Each figure includes the run's close. Run: python benchmarks/recorder.py

Targets: under 5 ms an attempt without clips, and 20,000 attempts a second in batches.
A start among many runs is timed twice: with all of them new to it, and then as the median of five.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dr_audit.recorder import Group, Param, Recorder, Uniform
from dr_audit.schemas.store import run_folders

SCALARS = 10
PARAMETERS = [Param("ratio", "physics", Uniform(low=0.5, high=1.5), elements=SCALARS)]
RNG = np.random.default_rng(0)


def singly(recorder: Recorder, attempts: int) -> None:
    recorder.build(group=Group(index=0, seed=1))
    for seed in range(attempts):
        draws = {"ratio": RNG.uniform(0.5, 1.5, SCALARS)}
        with recorder.attempt(seed, draws, task="lift") as attempt:
            attempt.read_back(draws)
            attempt.phase("reach")
            if seed % 3:
                attempt.succeed(metrics={"height": 0.2})
            else:
                attempt.fail("dropped", frame=3, metrics={"height": 0.0})


def in_batches(recorder: Recorder, attempts: int, size: int = 1000) -> None:
    envs = np.arange(size)
    for first in range(0, attempts, size):
        draws = {"ratio": RNG.uniform(0.5, 1.5, (size, SCALARS))}
        recorder.batch.start(envs, seed=first + envs, draws=draws, read_back=draws, task="walk", step=first)
        recorder.batch.end(
            envs, success=envs % 3 > 0, failure_reason="fell", frame_count=200, metrics={"return": envs / 7}
        )


def filmed(succeed: bool) -> Callable[[Recorder, int], None]:
    """Attempts of 50 frames from two 640x360 cameras."""
    scene = RNG.integers(0, 255, (36, 80, 3), np.uint8).repeat(10, axis=0).repeat(10, axis=1)
    pictures = [scene[:, shift : shift + 640].copy() for shift in range(50)]

    def loop(recorder: Recorder, attempts: int) -> None:
        for seed in range(attempts):
            with recorder.attempt(seed) as attempt:
                for picture in pictures:
                    recorder.add_frame(
                        {"world": picture, "wrist": picture, "action": np.zeros(9, np.float32)}
                    )
                if succeed:
                    attempt.succeed()
                else:
                    attempt.fail("dropped")

    return loop


def seconds_each(loop: Callable[[Recorder, int], None], attempts: int, clock: Callable[[], float]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        recorder = Recorder(folder, PARAMETERS)
        start = clock()
        loop(recorder, attempts)
        recorder.close()
        return (clock() - start) / attempts


def seconds_to_start(runs: int, clock: Callable[[], float]) -> list[float]:
    """Of six recorders in a row, in a folder that has this many copies of a small run."""
    with tempfile.TemporaryDirectory() as folder:
        with Recorder(folder, PARAMETERS) as recorder:
            singly(recorder, 10)
        (run,) = run_folders(Path(folder))
        for number in range(1, runs):
            shutil.copytree(run, run.with_name(f"copy-{number}"))
        seconds = []
        for _ in range(6):
            start = clock()
            with Recorder(folder, PARAMETERS):
                seconds.append(clock() - start)
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, in place of wall time")
    parser.add_argument("--batched", type=int, default=200_000, help="how many attempts to log in batches")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    single = 1000 * seconds_each(singly, 3000, clock)
    print(f"one at a time, {SCALARS} draws read back: {single:.2f} ms an attempt (target: under 5)")
    rate = 1 / seconds_each(in_batches, options.batched, clock)
    print(f"batches of 1,000, {SCALARS} draws read back: {rate:,.0f} attempts a second (target: 20,000)")
    for name, succeed in (("success", True), ("failure, with its clips", False)):
        cost = 1000 * seconds_each(filmed(succeed), 10, clock)
        print(f"50 frames of two 640x360 cameras, {name}: {cost:.0f} ms an attempt")
    for runs in (1, 200, 1000, 5000):
        first, *later = (1000 * seconds for seconds in seconds_to_start(runs, clock))
        print(f"a start among {runs:,} runs: {statistics.median(later):.0f} ms, and {first:.0f} ms at first")
    return 0 if single < 5 and rate >= 20_000 else 1


if __name__ == "__main__":
    sys.exit(main())
