"""The page on the Python API, from the signatures and docstrings of the public names."""

import ast
import inspect
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from dr_audit import audit
from dr_audit.audit.api.arguments import SplitArguments
from dr_audit.schemas.base import Model
from pages.json_schemas import documents
from pages.reading import NOTICE, attribute_docstrings, models_in, prose, table

_DOCUMENTS = """\
A document is the result of a command. It cannot be changed, and shows as a table in a
[notebook](../notebook.ipynb).
`document.model_dump_json()` gives the JSON that `--format json` prints, and a class's `model_validate_json`
reads that back. JSON has no non-finite numbers, so they are the strings `"NaN"`, `"Infinity"` and
`"-Infinity"` there.

Each document has a JSON Schema. So have the [rows](schemas/Rows.json) that `sql` prints, the
[contract](schemas/Contract.json) that `contract` prints, and the [error](schemas/Error.json) that a command
prints when it cannot do its job."""


def markdown() -> str:
    public = {name: getattr(audit, name) for name in dir(audit)}
    functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
    parts = [each for document in documents() for each in models_in(document) if each not in documents()]
    titles = _titles([*documents(), *dict.fromkeys(parts)])
    lines = ["# The Python API", NOTICE, inspect.getdoc(audit), "## Functions"]
    for name in sorted(functions, key=lambda name: name != "open"):
        lines += _function(f"audit.{name}", functions[name])
    lines += ["## AuditedDataset", inspect.getdoc(audit.AuditedDataset)]
    # The public methods are those that are wrapped to raise AuditError.
    for name, method in vars(audit.AuditedDataset).items():
        lines += _function(f"data.{name}", method) if hasattr(method, "__wrapped__") else []
    lines += ["## Other classes", *_class(SplitArguments, "SplitArguments", titles)]
    for name, each in public.items():
        if isinstance(each, type) and each not in (*titles, audit.AuditedDataset):
            lines += _class(each, name, titles)
    lines += ["## Documents", _DOCUMENTS]
    for each in documents():
        lines += [*_class(each, titles[each], titles), f"[JSON Schema](schemas/{each.__name__}.json)"]
    lines.append("## Parts of documents")
    for each in sorted(set(parts), key=titles.__getitem__):
        lines += _class(each, titles[each], titles)
    return "\n\n".join(filter(None, lines)) + "\n"


def _titles(models: list[type[Model]]) -> dict[type, str]:
    """Models of one name are told apart by the first document that holds each."""
    names = Counter(model.__name__ for model in models)
    holders = {model: each.__name__ for each in reversed(documents()) for model in models_in(each)}
    return {m: m.__name__ + (f" in {holders[m]}" if names[m.__name__] > 1 else "") for m in models}


def _function(title: str, function: Any) -> Iterator[str]:
    hints = get_type_hints(function, localns=_imports(sys.modules[function.__module__]))
    signature, arguments = inspect.signature(function), []
    for name, each in signature.parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in arguments:
            arguments.append("*")
        default = "..." if callable(each.default) else repr(each.default).replace("'", '"')
        if name != "self":
            stars = "**" * (each.kind is each.VAR_KEYWORD)
            arguments.append(
                f"{stars}{name}: {_type(hints[name])}" + f" = {default}" * (each.default is not each.empty)
            )
    listed = ", ".join(arguments)
    if len(listed) > 60:
        listed = "\n" + "".join(f"    {argument},\n" for argument in arguments)
    # Not marked as `python`, since the tests run the blocks that are.
    yield f"### {title}\n\n```py\n{title}({listed}) -> {_type(hints['return'])}\n```"
    yield inspect.getdoc(function)


def _class(kind: type, title: str, titles: Mapping[type, str]) -> Iterator[str]:
    yield f"### {title}"
    yield inspect.cleandoc(kind.__doc__ or "")
    hints, meanings = get_type_hints(kind), dict(attribute_docstrings(kind))
    fields = getattr(kind, "model_fields", {})
    names = [name for name in fields or hints if not name.startswith("_")]
    for name, field in fields.items():
        if field.serialization_alias:
            meanings[name] = f"{meanings.get(name, '')} In JSON it is `{field.serialization_alias}`.".strip()
    for name, member in vars(kind).items():
        if isinstance(member, property) and member.__doc__ and not name.startswith("_"):
            names.append(name)
            hints[name] = get_type_hints(member.fget)["return"]
            meanings[name] = prose(member.__doc__) + " It is not in the JSON." * bool(fields)
    rows = [(f"`{name}`", _linked(hints[name], titles), meanings.get(name, "")) for name in names]
    yield table(["Field", "Type", "Meaning"], rows)
    if inspect.isabstract(kind):  # to be subclassed
        methods = ((name, getattr(kind, name)) for name in vars(kind) if not name.startswith("_"))
        rows = [
            (_call(name, each), "yes" * hasattr(each, "__isabstractmethod__"), prose(each.__doc__))
            for name, each in methods
            if inspect.isroutine(each) and each.__doc__
        ]
        yield table(["Method", "Required", "Meaning"], rows)


def _call(name: str, method: Any) -> str:
    return f"`{name}({', '.join(each for each in inspect.signature(method).parameters if each != 'self')})`"


def _linked(annotation: Any, titles: Mapping[type, str]) -> str:
    shown, held = f"`{_type(annotation)}`", next(models_in(annotation), None)
    return f"[{shown}](#{titles[held].lower().replace(' ', '-')})" if held in titles else shown


def _type(annotation: Any) -> str:
    """As it would be written, with every alias spelt out."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, list):
        return f"[{', '.join(map(_type, annotation))}]"
    if origin in (Union, UnionType):
        return " | ".join(map(_type, arguments))
    if origin is Literal:
        return " | ".join(repr(each).replace("'", '"') for each in arguments)
    if origin is Annotated:
        return _type(arguments[0])
    name = {None: "None", NoneType: "None", ...: "..."}.get(annotation) or annotation.__name__
    if library := re.match("numpy|pyarrow", getattr(origin or annotation, "__module__", "")):
        return "numpy.ndarray" if library[0] == "numpy" else f"pyarrow.{name}"
    return f"{name}[{', '.join(map(_type, arguments))}]" if arguments else name


@cache
def _imports(module: ModuleType) -> dict[str, Any]:
    """With the names that the module imports for type checkers alone."""
    names: dict[str, Any] = {}
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(ast.unparse(ast.Module(node.body, [])), names)
    return names
