"""The frames of one environment's attempt, on disk until it is saved: LeRobot buffers only one episode."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._starts: list[int] = []

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._path.open("rb") as file:
            for start in self._starts:
                file.seek(start)
                yield pickle.load(file)

    def add(self, frame: dict[str, Any]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # Opened anew each time, since there may be more environments than a process may have open files.
        with self._path.open("ab") as file:
            start = file.tell()
            pickle.dump(frame, file)
        self._starts.append(start)

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
