"""`check` at real scale, beside other linters and the floor that the libraries set.

Run: python benchmarks/scale.py FOLDER [--tenfold] [--only NAME ...] [--repeats N]

FOLDER keeps the generated datasets and the peers' own environment. Every measurement is a new process,
timed by the wall clock from start to exit; the table gives the median time and the largest peak memory.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import scale_data as data

from dr_audit import audit, schemas
from dr_audit.audit.sources.scan.results import sample_frames

PEERS = ["robovet[video]==0.2.2", "kalanos[video]==0.8.2"]
DR_AUDIT = Path(sys.executable).with_name("dr-audit")
# Leakage is the costliest part of `check`, so every run has a split to test.
SPLIT = ["--eval-split", "0.2", "--claim", "held-out"]

DUCKDB_PASS = """
import duckdb, sys
duckdb.execute('''
    SELECT episode_index, bit_xor(hash(frame_index, "observation.state", action))
    FROM read_parquet($files) GROUP BY episode_index
''', {"files": sys.argv[1] + "/data/*/*.parquet"}).fetchall()
"""
BARE_DECODING = """
import av, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))
with ThreadPoolExecutor() as pool:
    assert all(pool.map(decode, pathlib.Path(sys.argv[1]).glob("videos/*/*/*.mp4")))
"""
BARE_SAMPLING = f"""
import av, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        needed, frames = [], 0
        for number, packet in enumerate(container.demux(video=0)):
            needed = [packet] if packet.is_keyframe else [*needed, packet]
            if number % {data.VIDEO_LENGTH} in {set(sample_frames(data.VIDEO_LENGTH))}:
                needed, frames = [], frames + sum(len(each.decode()) for each in needed)
        return frames
with ThreadPoolExecutor() as pool:
    assert all(pool.map(decode, pathlib.Path(sys.argv[1]).glob("videos/*/*/*.mp4")))
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def check(root, *options):
    return [DR_AUDIT, "check", root, *options]


def measure(command):
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=output, stdin=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        # A peer's findings are its own affair.
        if os.waitstatus_to_exitcode(status) not in ((0, 1) if "peers" in str(command[0]) else (0,)):
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


class Benchmark:
    def __init__(self, folder, repeats):
        self.folder, self.repeats, self.missed = folder, repeats, False

    def costs(self, *commands, repeats=None):
        """The commands take turns, so that a slow spell of the machine falls on all of them."""
        rounds = [[measure(command) for command in commands] for _ in range(repeats or self.repeats)]
        return [
            Cost(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs))
            for runs in zip(*rounds, strict=True)
        ]

    def peer(self, name, *arguments):
        environment = self.folder / "peers"
        if not environment.exists():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run([environment / "bin/pip", "install", "--quiet", *PEERS], check=True)
        return [environment / "bin" / name, *arguments]

    def row(self, work, ours, other, result, target, met):
        self.missed |= not met
        print(
            f"| {work} | {ours} | {other} | {result} | {target} | {'met' if met else 'MISSED'} |", flush=True
        )

    def within(self, work, ours, name, other, factor, megabytes=None):
        ratio = ours.seconds / other.seconds
        target = f"within {factor}x" + (f", under {megabytes:,} MB" if megabytes else "")
        met = ratio <= factor and ours.megabytes < (megabytes or float("inf"))
        self.row(work, ours, f"{name}: {other}", f"{ratio:.2f}x its time", target, met)

    def faster(self, work, ours, name, other, factor):
        ratio = other.seconds / ours.seconds
        self.row(work, ours, f"{name}: {other}", f"{ratio:.1f}x faster", f"{factor}x faster", ratio >= factor)

    def tenfold(self, work, large, small):
        ratio = large.seconds / small.seconds
        self.row(work, large, f"a tenth: {small}", f"{ratio:.1f}x its time", "about 10x", ratio <= 11)


def sample(bench, tenfold):
    root = data.SAMPLES / "l11_banana_dr"
    commands = check(root, "--eval", "2,3", "--claim", "held-out"), bench.peer("robovet", "doctor", root)
    ours, robovet = bench.costs(*commands, repeats=4 * bench.repeats)
    bench.within("`check`, the 4-episode sample", ours, "robovet", robovet, 1.5)


def rows(bench, tenfold):
    small, large = (data.generated(bench.folder, data.rows, size) for size in (2_000, 20_000))
    ours, robovet = bench.costs(check(small, *SPLIT), bench.peer("robovet", "doctor", small))
    bench.faster("`check`, 2,000 episodes", ours, "robovet", robovet, 5)
    ours, floor = bench.costs(check(large, *SPLIT), [sys.executable, "-c", DUCKDB_PASS, large])
    bench.within("`check`, 20,000 episodes", ours, "one DuckDB pass", floor, 2, megabytes=500)
    if tenfold:
        huge = data.generated(bench.folder, data.rows, 200_000)
        bench.tenfold("`check`, 200,000 episodes", *bench.costs(check(huge, *SPLIT), repeats=1), ours)


def videos(bench, tenfold):
    root, work = data.generated(bench.folder, data.videos, 200), "`check --deep`, 200 episodes"
    ours, bare = bench.costs(check(root, "--deep", *SPLIT), [sys.executable, "-c", BARE_DECODING, root])
    bench.within(work, ours, "bare PyAV", bare, 1.25)
    (kalanos,) = bench.costs(bench.peer("kalanos", "grade", root, "--tier", "full"), repeats=1)
    bench.faster(work, ours, "kalanos", kalanos, 3)
    if tenfold:
        command = check(data.generated(bench.folder, data.videos, 2_000), "--deep", *SPLIT)
        bench.tenfold("`check --deep`, 2,000 episodes", *bench.costs(command, repeats=1), ours)


def video_shapes(bench, tenfold):
    """Both depths, against PyAV decoding only the frames that the depth always looks at."""
    for kind in (data.videos, data.av1_videos, data.small_videos, data.near_copies):
        root = data.generated(bench.folder, kind, 200)
        for depth, floor in (((), BARE_SAMPLING), (("--deep",), BARE_DECODING)):
            ours, bare = bench.costs(check(root, *depth, *SPLIT), [sys.executable, "-c", floor, root])
            bench.within(f"`{' '.join(['check', *depth])}`, {root.name}", ours, "bare PyAV", bare, 1.25)


def main():
    parts = {part.__name__: part for part in (sample, rows, videos, video_shapes)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--tenfold", action="store_true", help="also ten times each size; generating takes long"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    # An installed package has its bytecode; a checkout may not.
    for package in (audit, schemas):
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    bench = Benchmark(options.folder, options.repeats)
    print("| Work | dr-audit | Against | Result | Target | |\n|---|---|---|---|---|---|")
    for name in options.only:
        parts[name](bench, options.tenfold)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
