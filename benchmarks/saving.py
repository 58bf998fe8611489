"""What durable saves cost, against LeRobot alone. Run: python benchmarks/saving.py 2>/dev/null"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from dr_audit.recorder import RecordedDataset

FRAMES, STATE, CAMERA = 10, "observation.state", "observation.images.top"
FEATURES = {
    STATE: {"dtype": "float32", "shape": (9,), "names": None},
    CAMERA: {"dtype": "video", "shape": (48, 64, 3), "names": ["height", "width", "channels"]},
}


def timed(call: Any) -> tuple[float, float]:
    """Milliseconds on the clock, and of the processor."""
    start = time.perf_counter(), time.process_time()
    call()
    return 1000 * (time.perf_counter() - start[0]), 1000 * (time.process_time() - start[1])


def main(episodes: int, folder: Path) -> None:
    rng, encoder = np.random.default_rng(0), RGBEncoderConfig(vcodec="h264")
    alone, bare = (
        LeRobotDataset.create("local/cost", 10, FEATURES, root=folder / name, rgb_encoder=encoder)
        for name in ("alone", "recorded")
    )
    datasets = {"LeRobot alone": alone, "RecordedDataset": (recorded := RecordedDataset(bare))}
    saves: dict[str, list[tuple[float, float]]] = {name: [] for name in datasets}
    # In turns, so that both meet the same load.
    for seed in range(episodes):
        recorded.attempt(seed)
        for name, dataset in datasets.items():
            for _ in range(FRAMES):
                picture = rng.integers(0, 255, (48, 64, 3), np.uint8)
                dataset.add_frame({STATE: rng.random(9, np.float32), CAMERA: picture, "task": "lift"})
            saves[name].append(timed(dataset.save_episode))
    for name, dataset in datasets.items():
        clock, processor = map(statistics.median, zip(*saves[name], strict=True))
        close = timed(dataset.finalize)
        files = len(list(dataset.root.rglob("file-*")))
        print(
            f"{name}: a median save {clock:.0f} ms ({processor:.0f} ms of processor), "
            f"the close {close[0]:.0f} ms ({close[1]:.0f} ms), {files} files"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().episodes, Path(scratch))
