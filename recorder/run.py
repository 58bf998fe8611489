"""The record of a run: what the caller says about it, and what the process can tell."""

import dataclasses
import hashlib
import io
import json
import os
import platform
import secrets
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, TypedDict

from pydantic import BaseModel
from pydantic_core import to_json

from dr_audit.recorder.privacy import scrub, scrub_run
from dr_audit.recorder.values import plain
from dr_audit.schemas import Contract, Run, Schedule

# By module, the distributions whose versions are recorded if the process has imported them.
_LIBRARIES = {
    "dr_audit": "dr-audit",
    "genesis": "genesis-world",
    "gym_pusht": "gym-pusht",
    "mani_skill": "mani-skill",
} | {name: name for name in ("av", "gymnasium", "isaaclab", "lerobot", "mjlab", "mujoco", "numpy", "torch")}

Asset = str | os.PathLike[str] | bytes
_READ_BYTES = 2**16


class RunDetails(TypedDict, total=False):
    """What a recorder may be told about its run. `schemas.Run` describes the fields."""

    collector: str
    collector_version: str | None
    command: Sequence[str]
    repo_id: str | None
    settings: Any
    """A dict, dataclass, pydantic model or argparse namespace."""
    schedule: Schedule | None
    target_episodes: int | None
    max_attempts: int | None
    top_level: int | None
    libraries: Mapping[str, str]
    """Added to the versions that are found."""
    backend: str | None
    git_commit: str | None
    assets: Mapping[str, Asset | Sequence[Asset]]
    """Files, or their contents, by name; only their hashes are stored. A list is hashed end to end."""
    contract: Contract | Mapping[str, Any] | None


def new_run(details: RunDetails) -> Run:
    if unknown := details.keys() - RunDetails.__optional_keys__:
        raise TypeError(f"a recorder takes no argument named {', '.join(sorted(unknown))}")
    now = datetime.now(UTC)
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    fields: dict[str, Any] = {"collector": scrub(name) if name.strip("-c") else "python", **details}
    if "git_commit" not in fields:
        fields["git_commit"] = _git_commit(script)
    assets = fields.pop("assets", {})
    settings = json.loads(to_json(_as_data(details.get("settings") or {}), inf_nan_mode="strings"))
    fields |= {
        "run_id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        "started_at": now,
        "command": [plain(str(argument)) for argument in _arguments(details.get("command", sys.argv))],
        "settings": settings,
        "libraries": _library_versions() | dict(details.get("libraries", {})),
        "asset_hashes": {plain(str(name)): _sha256(asset) for name, asset in assets.items()},
    }
    return scrub_run(Run.model_validate(fields))


def _arguments(command: Sequence[str]) -> Sequence[str]:
    # Taken letter by letter, a command in one string would slip past the search for credentials.
    return [command] if isinstance(command, str) else command


def _as_data(value: Any) -> Any:
    if isinstance(value, BaseModel):
        value = value.model_dump()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif type(value).__name__.endswith("Namespace"):
        value = vars(value)
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    value = plain(value)
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_data(item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    # A default repr holds a memory address, which would make equal settings differ between runs.
    text = str(value)
    return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else plain(text)


def _library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for module, distribution in _LIBRARIES.items():
        if module in sys.modules:
            with suppress(metadata.PackageNotFoundError):
                versions[distribution] = metadata.version(distribution)
    return versions


def _git_commit(script: Path) -> str | None:
    """The commit of the repository that tracks the script. An installed program has none."""
    if not script.is_file():
        return None
    git = ["git", "-C", str(script.parent)]
    try:
        subprocess.run([*git, "cat-file", "-e", f"HEAD:./{script.name}"], capture_output=True, check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    except (OSError, subprocess.SubprocessError):
        return None


def _sha256(asset: Asset | Sequence[Asset]) -> str:
    digest = hashlib.sha256()
    for part in [asset] if isinstance(asset, str | bytes | os.PathLike) else asset:
        with io.BytesIO(part) if isinstance(part, bytes) else Path(part).open("rb") as file:
            while piece := file.read(_READ_BYTES):
                digest.update(piece)
    return digest.hexdigest()
