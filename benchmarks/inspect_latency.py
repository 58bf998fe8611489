"""How quickly `dr-audit inspect` answers, measured from outside through a pseudo-terminal of 120x40.

Run: python benchmarks/inspect_latency.py [--shape SHAPE] [--repeats N] [--keep DIR]

Targets, on the course lab's dataset (two 640x360 cameras): the first screen, frames included, within 1.5x
the time to import the libraries; a newly selected attempt's frames within 100 ms; playback at the dataset's
rate, here its videos written again at 15 fps. With 1,000,000 attempts of 8 draws each, from
benchmarks/grid_data.py: the first screen in 1 s, a filter or a sort in 100 ms, and 600 MB. Times are medians.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from grid_data import SHAPES, generated

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from support import FIXTURES, WORLD, WRIST
from support.synthetic import trajectories, write_dataset
from support.terminal import Terminal, visible

LAB = FIXTURES / "l11_banana_dr"
LIBRARIES = (
    "av, click, duckdb, numpy, PIL.Image, pyarrow.dataset, pyarrow.parquet, pydantic.main, textual.app"
)
VERDICT = "PASS|FAIL|UNVERIFIED"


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


def peak_memory(terminal):
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return f"{int(re.search(r'VmHWM:[^0-9]+([0-9]+)', status)[1]) * 1024 / 1e9:.2f} GB"


def at_scale(folder, shape, repeats):
    root, count = generated(folder, shape) / "data", SHAPES[shape].attempts
    with Terminal("inspect", root) as terminal:
        terminal.wait_for(r"attempt \d+ ")
        report(f"{count:,} attempts: first screen", f"{time.perf_counter() - terminal.started:.2f} s", "1 s")
        report("  memory by then", peak_memory(terminal), "0.6 GB")
        terminal.wait_for(VERDICT, timeout=600)
        report("  the rules have run behind it", f"{time.perf_counter() - terminal.started:.1f} s")
        filters, words, sorts, moves = [], [], [], []
        for name in (f"ratio_{number}" for number in range(1, repeats + 1)):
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
            report(f"  {what}", f"{median(times) * 1000:.0f} ms", "100 ms")
        report("  a newly selected attempt", f"{median(moves) * 1000:.0f} ms")
        report("  memory at most", peak_memory(terminal), "0.6 GB")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shape", choices=SHAPES, default="attempts", help="of the large dataset")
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
        at_scale(folder, arguments.shape, arguments.repeats)


if __name__ == "__main__":
    main()
