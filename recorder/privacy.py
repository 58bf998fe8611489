"""Datasets get published. Nothing recorded may hold a credential, or say who made them, or where."""

import getpass
import os
import re
import socket
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from dr_audit.recorder.credentials import HIDDEN, hide_secrets, is_secret
from dr_audit.recorder.values import plain
from dr_audit.schemas import Run

_REASON_LENGTH = 200

_PATH_START = r"(?:file://|~\w*)?/(?=[^\s/])|[A-Za-z]:[\\/]|\\\\(?=\w)"
# Whole values and quoted paths may hold spaces; a path in running text ends at one.
_PATH = re.compile(
    rf"""^(?:{_PATH_START})(?:(?!\s[-/])[^\n:,;'"])*$"""
    rf"""|(?<=['"])(?:{_PATH_START})[^\n'"]*(?=['"])"""
    rf"""|(?<![\w./\\)\]}}>*])(?:{_PATH_START})[^\s'":,;)\]]*"""
)
_USUAL_ROOTS = re.compile(
    r"/(?:Volumes|afs|content|data|etc|gpfs|lustre|media|mnt|net|nfs|opt|private|projects?|root|scratch|srv|tmp|"
    r"usr|var|work|workspace)(?:/|$)|.*/(?:home|[Uu]sers)/"
)
_HOME = re.compile(r"(?:~\w+|.*[\\/](?:home|Users)[\\/][^\\/]+)[\\/]?")
_ASSIGNMENT = re.compile(r"([-+\w.]+)=(.*)", re.DOTALL)
# These identify nobody, and are everyday words in settings.
_GENERIC_NAMES = {
    *("root", "user", "admin", "ubuntu", "runner", "localhost", "local", "docker", "home", "test"),
    *("robot", "sim", "gpu", "cpu", "isaac", "franka", "panda", "nvidia", "jetson"),
}


def scrub(text: str) -> str:
    """Hide credentials and the user's and the host's name, and cut a path of the machine to its last part."""
    text = _PATH.sub(lambda path: _shortened(path[0]), hide_secrets(plain(text)))
    return _without_own_names(text)


def scrub_run(run: Run) -> Run:
    """Scrubbing again changes nothing."""
    # These say what the run is, so a name in them stays.
    texts = run.model_dump(include={"collector", "collector_version", "repo_id", "backend", "git_commit"})
    return run.model_copy(
        update={field: text and hide_secrets(text) for field, text in texts.items()}
        | {
            "command": _scrub_setting(run.command),
            "settings": _scrub_setting(run.settings),
            "libraries": {name: hide_secrets(version) for name, version in run.libraries.items()},
            "asset_hashes": {scrub(name): digest for name, digest in run.asset_hashes.items()},
        }
    )


def scrub_label(label: str) -> str:
    """A drawn name must stay what it is, to be compared and replayed. An asset's address may be signed."""
    return hide_secrets(label) if "://" in label else label


def describe_error(error: BaseException) -> str:
    """The exception's type and first line."""
    line = scrub(str(error).strip().partition("\n")[0][: 10 * _REASON_LENGTH])[:_REASON_LENGTH]
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def _scrub_setting(value: Any) -> Any:
    if isinstance(value, dict):
        # As in `{"name": "HF_TOKEN", "value": ...}`.
        of_value = str(value.get("name", value.get("key", "")))
        return {
            key if key.isidentifier() and key == hide_secrets(key) else scrub(key): (
                HIDDEN if is_secret(of_value if key == "value" else key, item) else _scrub_setting(item)
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            HIDDEN if _announces(before, item) else _scrub_setting(item)
            for before, item in zip([None, *value], value, strict=False)
        ]
    if not isinstance(value, str):
        return value
    if assigned := _ASSIGNMENT.fullmatch(value):
        name, given = assigned.groups()
        if is_secret(name, given) or _announces(name, given):
            return f"{name}={HIDDEN}"
        # Alone, the value may be a path with spaces.
        return f"{name}={scrub(given)}" if value == hide_secrets(value) else scrub(value)
    return scrub(value)


def _announces(before: Any, item: Any) -> bool:
    """In a list, as in a command line, a flag or a name may stand before its value."""
    if not isinstance(before, str) or not re.fullmatch(r"[-\w.]+", before) or str(item).startswith("--"):
        return False
    if before.startswith("-") or not before.isalpha() or not before.islower():
        return is_secret(before, item) or (before in ("-u", "--user") and ":" in str(item))
    # A plain word may be one of several, as in `["token", "image"]`.
    return (before == "login" or is_secret(before, item)) and bool(re.fullmatch(r"(?=.*\d)\S{6,}", str(item)))


def _shortened(path: str) -> str:
    """A prim of a scene, a topic and a device are written like files, and say nothing of their owner."""
    if path.startswith("/") and path == _without_own_names(path) and not _USUAL_ROOTS.match(path):
        top = path.split("/")[1]
        if top == "dev" or not os.path.lexists(f"/{top}"):
            return path
    return HIDDEN if _HOME.fullmatch(path) else PureWindowsPath(path).name


def _without_own_names(text: str) -> str:
    host = socket.gethostname()
    names = [host, host.partition(".")[0]]
    # A container's user often has no name.
    with suppress(KeyError, OSError, RuntimeError):
        names.append(getpass.getuser())
        names.append(Path.home().name)
    for name in names:
        if len(name) > 2 and name.lower() not in _GENERIC_NAMES:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", HIDDEN, text, flags=re.I)
    return text
