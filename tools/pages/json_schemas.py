"""A JSON Schema for everything that a command prints as JSON."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from dr_audit import audit
from dr_audit.audit.foundation.document import Document
from dr_audit.schemas import FORMAT_VERSION, Contract
from pages.reading import attribute_docstrings

_ERROR = {
    "title": "Error",
    "description": "What a command prints in place of its document when it cannot do its job.",
    "type": "object",
    "properties": {"error": {"type": "string", "description": "Why not."}},
    "required": ["error"],
    "additionalProperties": False,
}
_ROWS = {
    "title": "Rows",
    "description": "What `sql` prints: an object for each row, with null for a non-finite number.",
    "type": "array",
    "items": {"type": "object"},
}


class _Described(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        described, model = super().model_schema(schema), schema["cls"]
        for name, meaning in attribute_docstrings(model).items():
            described["properties"][model.model_fields[name].serialization_alias or name]["description"] = (
                meaning
            )
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _OfDocument(_Described):
    def float_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": ["number", "string"], "pattern": "^(NaN|-?Infinity)$"}


def documents() -> list[type[Document]]:
    public = (getattr(audit, name) for name in dir(audit))
    return [each for each in public if isinstance(each, type) and issubclass(each, Document)]


def files() -> dict[str, str]:
    """By the name of what each describes."""
    contract = Contract.model_json_schema(schema_generator=_Described)
    contract["properties"]["format_version"] = {"const": FORMAT_VERSION}
    schemas = [
        each.model_json_schema(schema_generator=_OfDocument, mode="serialization") for each in documents()
    ]
    return {
        schema["title"]: json.dumps({"$schema": _Described.schema_dialect} | schema, indent=1) + "\n"
        for schema in [*schemas, contract, _ROWS, _ERROR]
    }
