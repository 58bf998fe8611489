"""How quickly `dr-audit inspect` answers, measured from outside through a pseudo-terminal of 120x40.

Run: python benchmarks/inspect_latency.py [--attempts N] [--episodes N] [--repeats N] [--keep DIR]

Targets, on the course lab's dataset (two 640x360 cameras): the first screen, frames included, within 1.5x
the time to import the libraries; a newly selected attempt's frames within 100 ms; playback at the dataset's
rate, here its videos written again at 15 fps. With 1,000,000 attempts, here of 8 draws each:
the first screen in 3 s, a filter or a sort in 300 ms, and under 1 GB. Times are medians.
"""

import argparse
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.schemas import Attempt, Draw, Parameter, Run, Uniform
from dr_audit.schemas.arrow import arrow_schema
from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run
from support import FIXTURES, WORLD, WRIST
from support.synthetic import trajectories, write_dataset
from support.terminal import Terminal, visible

LAB = FIXTURES / "l11_banana_dr"
LIBRARIES = (
    "av, click, duckdb, numpy, PIL.Image, pyarrow.dataset, pyarrow.parquet, pydantic.main, textual.app"
)
VERDICT = "PASS|FAIL|UNVERIFIED"
PARAMETERS = ["mass", "friction", "damping", "gain", "delay", "pos.x", "pos.y", "yaw"]


def report(what, measured, target=""):
    print(f"{what:<58} {measured:>20}   {target}", flush=True)


def first_screen(repeats):
    imports, screens = [], []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import {LIBRARIES}"], check=True)
        imports.append(time.perf_counter() - started)
        with Terminal("inspect", LAB) as terminal:
            terminal.wait_for("wrist")
            screens.append(time.perf_counter() - terminal.started)
    report("import of the libraries", f"{median(imports):.2f} s")
    report(
        "first screen, with frames",
        f"{median(screens):.2f} s, {median(screens) / median(imports):.2f}x",
        "1.5x",
    )


def idle(terminal, seconds=0.2):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        terminal.read(0.05)


def selection(repeats):
    times = []
    for _ in range(repeats):
        with Terminal("inspect", LAB) as terminal:
            terminal.wait_for(VERDICT)
            # Each only once in a process, so that nothing of it has been drawn before.
            for attempt in (1, 2, 3):
                idle(terminal)
                times.append(terminal.wait_for(f"(?s)^(?=.*attempt {attempt} )(?=.*wrist)", "j"))
    report("a newly selected attempt's story and frames", f"{median(times) * 1000:.0f} ms", "100 ms")


def playback(folder, fps=15):
    lab = open_dataset(LAB)
    source, length = FrameSource(lab), sum(episode.length for episode in lab.episodes.values())

    def camera(key):
        playables = [episode_footage(lab, episode) for episode in lab.episodes]
        return lambda *_: (
            source.picture(playable, key, n).rgb
            for playable in playables
            for n in range(playable.frame_count)
        )

    root = folder / "playback"
    if not root.exists():
        write_dataset(
            root, trajectories(1, length), fps=fps, cameras={key: camera(key) for key in (WORLD, WRIST)}
        )
    with Terminal("inspect", root) as terminal:
        terminal.wait_for(VERDICT)
        start, begun = len(terminal.output), time.perf_counter()
        terminal.send(" ")
        while f"{length - 1}/{length - 1}" not in visible(
            terminal.output[max(start, len(terminal.output) - 200_000) :]
        ):
            idle(terminal, 0.05)
        seconds = time.perf_counter() - begun
        shown = len(set(re.findall(rf"(\d+)/{length - 1} ", visible(terminal.output[start:]))))
    report(f"playback: {shown} of {length} frames drawn", f"{shown / seconds:.1f} fps", f"{fps} fps")


def write_large(root, count, episodes):
    """Each appearance group keeps its last attempt."""
    size = count // episodes
    fingerprints = write_dataset(root, trajectories(episodes))
    index, rng = np.arange(count), np.random.default_rng(0)
    values = rng.uniform(0.5, 1.5, (count, len(PARAMETERS)))
    group, failed = index // size, index % size != size - 1
    groups = pa.StructArray.from_arrays(
        [pa.repeat("appearance", count), group, group.astype(np.uint64), pa.nulls(count, pa.string())],
        ["name", "index", "seed", "label"],
    )
    attempts = {
        "attempt_index": index,
        "seed": index,
        "seed_scope": pa.repeat("attempt", count),
        "groups": pa.ListArray.from_arrays(np.arange(count + 1), groups),
        "outcome": pa.array(["success", "failure"]).take(failed.astype(int)),
        "failure_reason": pa.array(["dropped", "missed"]).take(
            pa.array((values[:, 0] < 1).astype(int), mask=~failed)
        ),
        "episode_index": pa.array(group, mask=failed),
        "episode_status": pa.array(["saved", "never_saved"]).take(failed.astype(int)),
        "fingerprint": pa.array(fingerprints).take(pa.array(group, mask=failed)),
    }
    draws = {
        "attempt_index": index.repeat(len(PARAMETERS)),
        "parameter": pa.array(PARAMETERS).take(np.tile(np.arange(len(PARAMETERS)), count)),
        "value": values.ravel(),
    }
    declared = [
        Parameter(run_id="run", name=name, category="physics", distribution=Uniform(low=0.5, high=1.5))
        for name in PARAMETERS
    ]
    run = Run(run_id="run", collector="synthetic", status="complete")
    write_run(
        root / PROVENANCE_DIR / "run",
        RunRecords(run, declared, _table(Attempt, attempts), _table(Draw, draws)),
    )


def _table(model, columns):
    schema, rows = arrow_schema(model), len(columns["attempt_index"])
    given = columns | {"run_id": pa.repeat("run", rows)}
    for field in schema:
        if field.name not in given:
            given[field.name] = pa.repeat(
                pa.scalar([] if pa.types.is_nested(field.type) else None, field.type), rows
            )
    return pa.table(given).select(schema.names).cast(schema)


def peak_memory(terminal):
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return f"{int(re.search(r'VmHWM:[^0-9]+([0-9]+)', status)[1]) * 1024 / 1e9:.2f} GB"


def at_scale(folder, count, episodes, repeats):
    root = folder / f"large-{count}-{episodes}"
    if not root.exists():
        writer = multiprocessing.get_context("spawn").Process(
            target=write_large, args=(root, count, episodes)
        )
        writer.start()
        writer.join()
    with Terminal("inspect", root) as terminal:
        terminal.wait_for(r"attempt \d+ ")
        report(f"{count:,} attempts: first screen", f"{time.perf_counter() - terminal.started:.2f} s", "3 s")
        report("  memory by then", peak_memory(terminal), "1 GB")
        terminal.wait_for(VERDICT, timeout=600)
        report("  the rules have run behind it", f"{time.perf_counter() - terminal.started:.1f} s")
        filters, words, sorts, moves = [], [], [], []
        for name in PARAMETERS[:repeats]:
            for times, typed in ((filters, f"{name} > 0.9"), (words, "dropped")):
                terminal.wait_for(re.escape(typed), f"/{typed}")
                idle(terminal)
                times.append(terminal.wait_for(f"[0-9,]+ of {count:,} attempts", "\r"))
                terminal.wait_for(f"─ {count:,} attempts", "\x1b")
                idle(terminal)
            terminal.wait_for("Sort by", "s")
            terminal.send(name)
            idle(terminal, 0.5)
            sorts.append(terminal.wait_for(f"{re.escape(name)}▲", "\r"))
            idle(terminal, 0.5)
            moves.append(terminal.wait_for(r"attempt \d+ ", "j"))
        for what, times in (("filter by SQL", filters), ("filter by a word", words), ("sort", sorts)):
            report(f"  {what}", f"{median(times) * 1000:.0f} ms", "300 ms")
        report("  a newly selected attempt", f"{median(moves) * 1000:.0f} ms")
        report("  memory at most", peak_memory(terminal), "1 GB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--attempts", type=int, default=1_000_000, help="0 skips the large dataset")
    parser.add_argument("--episodes", type=int, default=1_000, help="of the large dataset")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which generated datasets stay for the next run"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        first_screen(arguments.repeats)
        selection(arguments.repeats)
        playback(folder)
        if arguments.attempts:
            at_scale(folder, arguments.attempts, arguments.episodes, arguments.repeats)


if __name__ == "__main__":
    main()
