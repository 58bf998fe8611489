"""Reading JSON that a person or another program wrote."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import first_line


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file, in any Unicode encoding. The error's message leaves out the file's name."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.JSON_BYTES + 1)
        if len(content) > limits.JSON_BYTES:
            raise UnreadableError(f"it is larger than the limit of {limits.JSON_BYTES >> 20} MB")
        document = json.loads(content)
    except OSError as error:
        raise UnreadableError(error.strerror or first_line(error)) from error
    except RecursionError as error:
        raise UnreadableError(_TOO_DEEP) from error
    except ValueError as error:
        raise UnreadableError(f"it is not valid JSON ({first_line(error)})") from error
    if not isinstance(document, dict):
        raise UnreadableError("it does not hold a JSON object")
    _refuse_deep_nesting(document)
    return document


def first_complaint(error: ValidationError) -> str:
    """A validation error as one line: where, then what."""
    detail = error.errors()[0]
    place = ".".join(map(str, detail["loc"]))
    what = (
        "unknown key" if detail["type"] == "extra_forbidden" else detail["msg"].removeprefix("Value error, ")
    )
    return f"{place}: {what}" if place else what


_TOO_DEEP = f"it is nested deeper than the limit of {limits.JSON_DEPTH} levels"


def _refuse_deep_nesting(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(limits.JSON_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    if level:
        raise UnreadableError(_TOO_DEEP)
