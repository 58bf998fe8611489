"""Datasets get published. Nothing recorded may say who made them, or on which machine."""

import getpass
import re
import socket
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from dr_audit.recorder.values import plain

HIDDEN = "<hidden>"
_REASON_LENGTH = 200

_PATH_START = r"(?:file://|~\w*)?/(?=[^\s/])|[A-Za-z]:[\\/]|\\\\(?=\w)"
# Whole values and quoted paths may hold spaces; a path in running text ends at one.
_PATH = re.compile(
    rf"""^(?:{_PATH_START})[^\n:,;'"]*$"""
    rf"""|(?<=['"])(?:{_PATH_START})[^\n'"]*(?=['"])"""
    rf"""|(?<![\w./\\)\]}}>*])(?:{_PATH_START})[^\s'":,;)\]]*"""
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")
_SECRET = re.compile(r"(?:^|[-_.])(?:token|secret|password|passwd|api[-_]?key|credentials?)$", re.IGNORECASE)
# These identify nobody, and are everyday words in settings.
_GENERIC_NAMES = {
    "root",
    "user",
    "admin",
    "ubuntu",
    "runner",
    "localhost",
    "local",
    "robot",
    "sim",
    "gpu",
    "cpu",
}


def scrub(text: str) -> str:
    """Cut each absolute path to its last part, and hide the user's and the host's name."""
    text = _PATH.sub(lambda path: PureWindowsPath(path[0]).name, _URL_LOGIN.sub("", plain(text)))
    for name in _own_names():
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", HIDDEN, text, flags=re.IGNORECASE)
    return text


def scrub_settings(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            scrub(key): HIDDEN if isinstance(item, str) and _SECRET.search(key) else scrub_settings(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [scrub_settings(item) for item in value]
    return scrub(value) if isinstance(value, str) else value


def scrub_command(arguments: list[str]) -> list[str]:
    result = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, value = argument.partition("=")
        if previous.startswith("-") and "=" not in previous and _SECRET.search(previous):
            result.append(argument if argument.startswith("--") else HIDDEN)
        elif equals:
            result.append(f"{scrub(flag)}={HIDDEN if _SECRET.search(flag) else scrub(value)}")
        else:
            result.append(scrub(argument))
    return result


def describe_error(error: BaseException) -> str:
    """The exception's type and first line."""
    line = scrub(str(error).strip().partition("\n")[0][: 10 * _REASON_LENGTH])[:_REASON_LENGTH]
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def _own_names() -> list[str]:
    host = socket.gethostname()
    names = [host, host.partition(".")[0]]
    # A container's user often has no name.
    with suppress(KeyError, OSError):
        names.append(getpass.getuser())
    return [name for name in names if len(name) > 2 and name.lower() not in _GENERIC_NAMES]
