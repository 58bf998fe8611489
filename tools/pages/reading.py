"""What the generators read from the code: docstrings, and the models that a model holds."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_origin, get_type_hints

from dr_audit.schemas.base import Model

NOTICE = "<!-- Generated from the code by `python3 dev.py docs`. Change the code, not this page. -->"


@cache
def attribute_docstrings(kind: type) -> dict[str, str]:
    """pydantic can read these too, but only by parsing every model's source at every start."""
    docstrings = {}
    for base in reversed([base for base in kind.__mro__ if base.__module__.startswith("dr_audit")]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    docstrings[name] = prose(text)
    return docstrings


def models_in(annotation: Any) -> Iterator[type[Model]]:
    """At any depth, the model itself first."""
    inner = get_args(annotation)
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
        inner = tuple(get_type_hints(annotation)[name] for name in annotation.model_fields)
    for item in inner:
        yield from models_in(item)


def prose(docstring: str | None) -> str:
    return " ".join((docstring or "").split())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if lines[1:] else ""
