"""What a run says it randomizes, and the scalar names under which vectors and dicts are stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from dr_audit.recorder.privacy import scrub_label
from dr_audit.recorder.problems import explain
from dr_audit.recorder.values import as_array, plain
from dr_audit.schemas import Distribution, Parameter, Stage
from dr_audit.schemas.records import Category, Operation, When

Column = list[Any]
"""One scalar for each attempt: a number, a category's name, or None."""


class Param:
    """Declares a randomized value. A bad declaration raises ValueError here, before any attempt.

    `elements` names the parts of a vector (`"xyz"`, or a list of names), or counts them. With it,
    `distribution` and `nominal` may be lists with an entry for each part.
    """

    def __init__(
        self,
        name: str,
        category: Category,
        distribution: Distribution | Sequence[Distribution] | None = None,
        *,
        unit: str | None = None,
        when: When = "reset",
        operation: Operation = "absolute",
        nominal: Any = None,
        stages: Sequence[Stage] = (),
        elements: Sequence[str] | int | None = None,
    ) -> None:
        varying = {"distribution": plain(distribution), "nominal": plain(nominal)}
        lengths = {len(value) for value in varying.values() if isinstance(value, list)}
        if elements is None and lengths:
            elements = max(lengths)
        parts = range(elements) if isinstance(elements, int) else elements
        names = [name] if parts is None else [f"{name}.{part}" for part in parts]
        if not names or lengths - {len(names)}:
            raise ValueError(f"parameter {name}: give one distribution and nominal, or one for each element")
        shared = {"category": category, "unit": unit, "when": when, "operation": operation, "stages": stages}
        try:
            self.scalars = [
                Parameter.model_validate(
                    {"run_id": "unassigned", "name": scalar, **shared}
                    | {key: value[i] if isinstance(value, list) else value for key, value in varying.items()}
                )
                for i, scalar in enumerate(names)
            ]
        except ValidationError as error:
            raise ValueError(f"parameter {name}: {explain(error)}") from None
        if len({stage.name for stage in self.scalars[0].stages}) < len(stages):
            raise ValueError(f"parameter {name}: two stages have the same name")


class Declarations:
    """The parameters of one run. One declared as a whole and drawn in parts becomes a parameter a part."""

    def __init__(self, params: Iterable[Param], run_id: str) -> None:
        self._by_name: dict[str, Parameter] = {}
        self._parts: dict[str, list[str]] = {}
        self._split: set[str] = set()
        self.changed = False
        for param in params:
            if not isinstance(param, Param):
                raise ValueError(f"parameters must be a list of Param(name, category, ...), not {param!r}")
            for scalar in param.scalars:
                if scalar.name in self._by_name:
                    raise ValueError(f"parameter {scalar.name} is declared twice")
                self._by_name[scalar.name] = Parameter.model_validate(
                    _with_labels_scrubbed(scalar.model_dump()) | {"run_id": run_id}
                )
                whole, _, part = scalar.name.rpartition(".")
                self._parts.setdefault(whole, []).append(part)

    def records(self) -> list[Parameter]:
        return [parameter for name, parameter in self._by_name.items() if name not in self._split]

    def find(self, name: str) -> Parameter | None:
        if name not in self._by_name:
            whole = nearest(name, self._by_name)
            if whole is None:
                return None
            self._by_name[name] = self._by_name[whole].model_copy(update={"name": name})
            self._split.add(whole)
            self.changed = True
        return self._by_name[name]

    def add_stage(self, name: str, stage: Stage) -> None:
        if (declared := self.find(name)) and stage.name not in [each.name for each in declared.stages]:
            self._by_name[name] = declared.model_copy(update={"stages": [*declared.stages, stage]})
            self.changed = True

    def flatten(self, name: str, value: Any, count: int | None) -> Iterator[tuple[str, Column]]:
        """Scalar columns from one attempt's value, or from `count` attempts' along the first axis."""
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from self.flatten(f"{name}.{plain(key)}", item, count)
            return
        array = as_array(value) if hasattr(value, "dtype") else np.array(plain(value), dtype=object)
        if count is None or array.ndim == 0:
            array = np.repeat(array[None], count or 1, axis=0)
        elif len(array) != count:
            raise ValueError(f"{len(array)} values for {count} attempts")
        yield from self._columns(name, array)

    def _columns(self, name: str, array: NDArray[Any]) -> Iterator[tuple[str, Column]]:
        if array.ndim == 1:
            numeric = array.dtype.kind in "biuf"
            yield name, array.astype(float).tolist() if numeric else [_scalar(item) for item in plain(array)]
            return
        width, parts = array.shape[1], self._parts.get(name, [])
        if width == 1 and (len(parts) != 1 or array.ndim > 2):
            yield from self._columns(name, array[:, 0])
            return
        if len(parts) != width or all(part.isdigit() for part in parts):
            parts = [str(i) for i in range(width)]
        for i, part in enumerate(parts):
            yield from self._columns(f"{name}.{part}", array[:, i])


def nearest(name: str, known: Mapping[str, object]) -> str | None:
    """The name itself if it is known, or else the closest known whole that it is a part of."""
    while name and name not in known:
        name = name.rpartition(".")[0]
    return name or None


def _with_labels_scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_labels_scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_labels_scrubbed(item) for item in value]
    return scrub_label(value) if isinstance(value, str) else value


def _scalar(item: Any) -> float | str | None:
    if item is None or isinstance(item, str):
        return item and scrub_label(item)
    if not isinstance(item, int | float):
        raise ValueError(f"a {type(item).__name__} is neither a number nor a name")
    return float(item)
