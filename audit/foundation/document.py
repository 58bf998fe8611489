"""What a command gives back: the same data as JSON, as a short `repr` and as a table in a notebook."""

import json
import reprlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
)

from dr_audit.schemas.base import Model

_LEADING = ("verdict", "headline", "findings")
"""What a reader wants first, of a document that has it."""


def _revived(value: float | str, info: ValidationInfo) -> float | str:
    return float(value) if info.mode == "json" and value in ("NaN", "Infinity", "-Infinity") else value


NumberOrText = Annotated[float | str, AfterValidator(_revived)]
"""Without this, a non-finite number would come back from JSON as the string that stands for it there."""


class Document(Model):
    """The base of every JSON document that a command prints."""

    model_config = ConfigDict(ser_json_inf_nan="strings", serialize_by_alias=True)

    format_version: Literal[1] = 1
    """The version of this JSON's layout."""

    # Going through plain values makes `ser_json_inf_nan` hold for the parts too.
    # With a return type, pydantic would take that for the JSON Schema.
    @model_serializer(mode="wrap", when_used="json")
    def _as_values(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return dump(self)

    def __eq__(self, other: object) -> bool:
        """By their JSON, where NaN equals NaN."""
        if not isinstance(other, Document) or type(other) is not type(self):
            return NotImplemented
        return bool(json.loads(self.model_dump_json()) == json.loads(other.model_dump_json()))

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """For `repr`, `print` and Rich alike."""
        return ((name, _Brief(value)) for name, value in self._overview().items())

    def _repr_html_(self) -> str:
        from dr_audit.audit.foundation.markup import environment  # only a notebook pays for Jinja

        template = environment(str(__package__), fields=_fields, filled=_filled).get_template("document.html")
        return template.render(title=type(self).__name__, overview=self._overview())

    def _overview(self) -> dict[str, Any]:
        leading = {name: getattr(self, name) for name in _LEADING if hasattr(self, name)}
        return leading | {name: value for name, value in self if name != "format_version"}


def _fields(value: object) -> dict[Any, Any] | None:
    """None for what is best shown as one value, as a model that can put itself in words is."""
    if isinstance(value, Model) and type(value).__str__ is Model.__str__:
        return dict(value)
    return value if isinstance(value, dict) else None


def _filled(rows: list[Any]) -> list[Any]:
    """The columns in which some row has something."""
    tables = [_fields(row) or {} for row in rows]
    return [name for name in tables[0] if any(row.get(name) not in (None, "", [], {}) for row in tables)]


class _Brief:
    def __init__(self, value: object) -> None:
        self.value = value

    def __repr__(self) -> str:
        if isinstance(self.value, Model):
            return f"<{type(self.value).__name__}>"
        if isinstance(self.value, list | dict) and self.value:
            return f"<{type(self.value).__name__} of {len(self.value):,}>"
        short = reprlib.Repr()
        short.maxstring = 100
        return short.repr(self.value)
