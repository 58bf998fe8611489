"""What a kill or a full disk costs a recording with the real LeRobot. Run: python benchmarks/kills.py

A collection script is stopped at many points. After each, plain LeRobot must load every episode whose save
had returned, with its own rows, task and pictures. The same script must then finish the dataset, which must
pass `check`. The exit status is 1 if any of that fails. LeRobot is imported once, and every step is a fork.
"""

import argparse
import atexit
import contextlib
import gc
import importlib
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
os.environ["HF_HUB_OFFLINE"] = "1"
SCRATCH = Path(tempfile.mkdtemp(prefix="dr-audit-kills-"))
os.environ["HF_DATASETS_CACHE"] = str(SCRATCH / "cache")

import numpy as np  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from lerobot.configs.video import RGBEncoderConfig  # noqa: E402
from lerobot.datasets.lerobot_dataset import LeRobotDataset  # noqa: E402

from dr_audit.audit.cli import main as dr_audit  # noqa: E402
from dr_audit.recorder import Param, RecordedDataset, Uniform  # noqa: E402
from dr_audit.schemas.store import read_run, run_folders  # noqa: E402

SIGNALS = ("SIGTERM", "SIGHUP", "SIGINT", "SIGKILL")
EARLIER, EPISODES = 2, 7
STATE, VIDEO, STILL = "observation.state", "observation.images.top", "observation.images.side"
PICTURE = {"shape": (48, 64, 3), "names": ["height", "width", "channels"]}
FEATURES = {
    STATE: {"dtype": "float32", "shape": (2,), "names": ["seed", "step"]},
    VIDEO: {"dtype": "video", **PICTURE},
    STILL: {"dtype": "image", **PICTURE},
}
FILE_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")

Note = Callable[[str], None]


def length(seed: int) -> int:
    return 3 + seed % 3


def task(seed: int) -> str:
    return f"task {seed // 3}"


def picture(seed: int, step: int) -> np.ndarray:
    """The left half tells the seed, and the right half the step."""
    halves = np.array([30 + 14 * seed, 40 + 40 * step], np.uint8)
    return np.tile(halves.repeat(32)[None, :, None], (48, 1, 3))


def collect(root: Path, episodes: int, note: Note = lambda line: None) -> None:
    """A user's script: it resumes the dataset if there is one, and closes it only if all goes well."""
    options = {"root": root, "rgb_encoder": RGBEncoderConfig(vcodec="h264")}
    if root.exists():
        bare = LeRobotDataset.resume("local/kills", **options)
    else:
        # So small that files are also packed on the way.
        bare = LeRobotDataset.create("local/kills", 10, FEATURES, data_files_size_in_mb=0.15, **options)
    dataset = RecordedDataset(bare, [Param("friction", "physics", Uniform(low=0, high=1))], git_commit=None)
    while dataset.num_episodes < episodes:
        seed = dataset.next_attempt_index
        note("frames")
        attempt = dataset.attempt(seed, {"friction": random.Random(seed).random()}, task=task(seed))
        for step in range(length(seed)):
            frame = picture(seed, step)
            dataset.add_frame({STATE: np.array([seed, step], np.float32), VIDEO: frame, STILL: frame})
        if seed == 4:
            attempt.fail("dropped")
            dataset.clear_episode_buffer()
        else:
            note("save")
            dataset.save_episode()
            note(f"saved {seed}")
    note("close")
    dataset.finalize()
    note("closed")


def loaded_seeds(root: Path) -> list[int]:
    """The seed of each episode that plain LeRobot loads. Every frame is compared with what was recorded."""
    dataset = LeRobotDataset("local/kills", root=root, video_backend="pyav")
    seeds, place = [], 0
    for episode in range(dataset.num_episodes):
        listed = dataset.meta.episodes[episode]
        seed = int(dataset.hf_dataset[place][STATE][0])
        assert (listed["dataset_from_index"], listed["length"]) == (place, length(seed)), listed
        for step in range(length(seed)):
            frame = dataset[place]
            found = (*frame[STATE].tolist(), int(frame["episode_index"]), int(frame["index"]), frame["task"])
            assert found == (seed, step, episode, place, task(seed)), found
            for camera in (VIDEO, STILL):
                error = np.abs(frame[camera].permute(1, 2, 0).numpy() * 255 - picture(seed, step))
                assert error.mean() < 3.5, f"{camera} shows another frame at row {place}"
            place += 1
        seeds.append(seed)
    assert place == len(dataset)
    return seeds


def verify(root: Path, returned: list[int]) -> None:
    before = loaded_seeds(root)
    assert before[: len(returned)] == returned and len(before) <= len(returned) + 1, (before, returned)
    collect(root, EPISODES)
    after = loaded_seeds(root)
    assert after[: len(before)] == before and len(after) == EPISODES, (before, after)
    attempts = [row for folder in run_folders(root) for row in read_run(folder).attempts.to_pylist()]
    saved = sorted((a["episode_index"], a["seed"]) for a in attempts if a["episode_status"] == "saved")
    assert saved == list(enumerate(after)), saved
    assert len(list(root.glob("data/*/*"))) <= 3, "the episodes' files were not packed"
    assert not [path for path in root.glob(".cache/**/*") if path.is_file()], "working files were left"
    result = CliRunner().invoke(dr_audit, ["check", str(root)])
    assert result.exit_code == 0, result.output


def forked(log: Path, work: Callable[[], Any], stop_after: tuple[float, int] | None = None) -> int:
    """Run `work` as a program of its own would run, exit handlers included. Returns its exit code."""
    if child := os.fork():
        if stop_after:
            while "saved" not in read(log.with_suffix(".notes")):
                time.sleep(0.002)
            time.sleep(stop_after[0])
            os.kill(child, stop_after[1])
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            work()
            status = 0
        except BaseException as error:
            sys.last_value = error
            traceback.print_exc()
        atexit._run_exitfuncs()
    finally:
        os._exit(status)


def read(path: Path) -> str:
    return path.read_text() if path.exists() else ""


class Trial:
    """One recording, into a new dataset or on top of the episodes of a closed run."""

    def __init__(self, resumed: bool, disk: Path = SCRATCH) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.root, self.log = disk / f"{self.folder.name}-dataset", self.folder / "run.log"
        self.earlier = list(range(EARLIER)) if resumed else []
        if resumed:
            shutil.copytree(SCRATCH / "earlier", self.root)

    def record(self, at_event: Callable[[int, str, str], None], **stop: Any) -> int:
        """`at_event` gets the number, kind and phase of each file operation, once there is an episode."""

        def work() -> None:
            notes = self.log.with_suffix(".notes").open("w", buffering=1)
            state = {"phase": "open", "events": 0, "armed": bool(self.earlier), "busy": False}

            def note(line: str) -> None:
                print(line, file=notes)
                state["phase"] = "frames" if line.startswith("saved") else line
                state["armed"] = state["armed"] or line.startswith("saved")

            def hook(event: str, arguments: tuple[Any, ...]) -> None:
                ours = event in FILE_EVENTS and str(self.root) in str(arguments[0])
                if ours and state["armed"] and not state["busy"]:
                    state["events"] += 1
                    state["busy"] = True
                    try:
                        at_event(state["events"], event, state["phase"])
                    finally:
                        state["busy"] = False

            sys.addaudithook(hook)
            collect(self.root, EPISODES, note)

        return forked(self.log, work, **stop)

    def verdict(self, name: str) -> bool:
        notes = read(self.log.with_suffix(".notes")).splitlines()
        returned = self.earlier + [int(line.split()[1]) for line in notes if line.startswith("saved")]
        passed = forked(self.folder / "verify.log", lambda: verify(self.root, returned)) == 0
        if passed:
            shutil.rmtree(self.root)
        else:
            print(
                f"FAILED {name}, in {self.root}\n{read(self.folder / 'verify.log')[-1500:]}", file=sys.stderr
            )
        return passed

    @property
    def phase(self) -> str:
        last = ["open", *read(self.log.with_suffix(".notes")).splitlines()][-1]
        return "frames" if last.startswith("saved") else last


def survey(resumed: bool) -> tuple[list[tuple[int, str, str]], float]:
    """The file operations of a whole recording, and the seconds from its first save to its end."""
    trial = Trial(resumed)
    listing = trial.folder / "events"

    def list_event(*event: Any) -> None:
        with listing.open("a") as file:
            print(json.dumps([*event, time.monotonic()]), file=file)

    assert trial.record(list_event) == 0 and trial.verdict("without a kill"), f"see {trial.log}"
    events = [json.loads(line) for line in listing.read_text().splitlines()]
    first_saved = next(
        e for e, before in zip(events[1:], events, strict=False) if e[2] != before[2] == "save"
    )
    return [tuple(event[:3]) for event in events], events[-1][3] - first_saved[3]


def chosen_event(events: list[tuple[int, str, str]], turn: int, rng: random.Random) -> int:
    """In turn: a rename in a save, a rename in the close, and any operation. Each is taken only once."""
    wanted = [("os.rename", "save"), ("os.rename", "close"), None][turn]
    event = rng.choice([event for event in events if event[1:] == wanted] or events)
    events.remove(event)
    return event[0]


def kills(name: str, points: int, surveys: dict[bool, Any], timed: bool) -> Counter[str]:
    number, rng, tally = getattr(signal, name), random.Random(name), Counter[str]()
    unused = {resumed: list(events) for resumed, (events, _) in surveys.items()}
    while tally["points"] < points:
        turn, resumed = tally["points"] % (4 if timed else 3), rng.random() < 0.5
        trial = Trial(resumed)
        if turn == 3:
            at: float = rng.uniform(0, surveys[resumed][1])
            status = trial.record(lambda *event: None, stop_after=(at, number))
        else:
            at = chosen_event(unused[resumed], turn, rng)
            status = trial.record(
                lambda event, *_, at=at: os.kill(os.getpid(), number) if event == at else None
            )
        if status != 0:  # otherwise the signal came too late
            tally.update(["points", trial.phase, "passed" if trial.verdict(f"{name} at {at}") else "failed"])
    return tally


def full_disks(disk: Path, points: int, surveys: dict[bool, Any]) -> Counter[str]:
    """Something else fills the disk at a chosen moment. It is freed only after the script has ended."""
    rng, tally, filler = random.Random(0), Counter[str](), disk / "filler"
    unused = {resumed: list(events) for resumed, (events, _) in surveys.items()}

    def fill(spare: int) -> None:
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        os.truncate(filler, max(filler.stat().st_size - spare, 0))

    while tally["points"] < points:
        resumed, spare = rng.random() < 0.5, rng.choice([0, 0, 2**13, 2**15, 2**16])
        trial, at = Trial(resumed, disk), chosen_event(unused[resumed], tally["points"] % 3, rng)
        trial.record(lambda event, *_, at=at, spare=spare: fill(spare) if event == at else None)
        if filler.exists():
            filler.unlink()
            tally.update(["points", trial.phase, "passed" if trial.verdict(f"full at {at}") else "failed"])
    return tally


def import_what_forks_use() -> None:
    """Running anything in this process would start threads, which a fork does not inherit."""
    trial, modules = Trial(resumed=True), SCRATCH / "modules"

    def work() -> None:
        verify(trial.root, trial.earlier)
        modules.write_text("\n".join(sys.modules))

    assert forked(trial.log, work) == 0, f"see {trial.log}"
    for name in set(modules.read_text().split()) - sys.modules.keys():
        # Among them are the remains of imports that failed, such as that of torchcodec without FFmpeg.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    gc.freeze()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=52, help="for each signal, and for the disk")
    parser.add_argument("--signals", nargs="*", choices=SIGNALS, default=SIGNALS)
    parser.add_argument("--small-disk", type=Path, help="a folder on a file system of a few MB, to be filled")
    parser.add_argument("--untimed", action="store_true", help="leave out the signals sent at a random time")
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > 10**8:
        parser.error("--small-disk must be on a file system of its own, of at most 100 MB")
    assert forked(SCRATCH / "earlier.log", lambda: collect(SCRATCH / "earlier", EARLIER)) == 0
    import_what_forks_use()
    surveys = {resumed: survey(resumed) for resumed in (False, True)}
    runs = {
        name: lambda name=name: kills(name, options.points, surveys, not options.untimed)
        for name in options.signals
    }
    if options.small_disk:
        runs["full disk"] = lambda: full_disks(options.small_disk, options.points, surveys)
    columns, failed = ("points", "open", "frames", "save", "close", "closed", "passed"), 0
    print(
        f"LeRobot {version('lerobot')}\n{'':10}" + "".join(f"{column:>8}" for column in columns), flush=True
    )
    for name, run in runs.items():
        tally = run()
        failed += tally["failed"]
        print(f"{name:10}" + "".join(f"{tally[column]:8}" for column in columns), flush=True)
    if not failed:
        shutil.rmtree(SCRATCH)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
