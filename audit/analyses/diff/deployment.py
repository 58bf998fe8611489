"""Reading what a deployment will feed: a contract file, or a LeRobot policy's `config.json`."""

from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from dr_audit.audit.analyses.diff.interface import Interface, Lens, Values, contract_interface, view_of
from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint, read_json
from dr_audit.audit.sources.dataset import Camera, Feature
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.dataset.storage import format_of
from dr_audit.schemas import FORMAT_VERSION, Contract
from dr_audit.schemas.contract import Size

POLICY_CONFIG = "config.json"

_PREPROCESSOR = "policy_preprocessor.json"
_TENSOR_TYPES = ("F16", "F32", "F64")


class _PolicyFeature(BaseModel):
    type: str
    shape: list[Size]


class _PolicyConfig(BaseModel):
    input_features: Annotated[dict[str, _PolicyFeature], Field(min_length=1)]
    output_features: dict[str, _PolicyFeature] = {}
    action_feature_names: list[str] | None = None
    dataset_feature_names: dict[str, Any] = {}


class _Step(BaseModel):
    config: dict[str, Any] = {}
    state_file: str | None = None


class _Preprocessor(BaseModel):
    steps: list[_Step] = []

    @property
    def dataset_keys(self) -> dict[str, str]:
        """By the policy's key, the dataset's that is renamed to it."""
        maps = [step.config.get("rename_map") for step in self.steps]
        return {str(new): old for each in maps if isinstance(each, dict) for old, new in each.items()}


@dataclass(frozen=True)
class Deployment:
    interface: Interface
    statistics: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """What a policy normalizes with, under keys such as `action.mean`."""
    unreadable: list[str] = field(default_factory=list)
    """The preprocessor's files that are damaged or missing."""


def deployment_file(name: str | Path) -> Path | None:
    """The contract or the policy's config that a name stands for. None if it may be a dataset."""
    path = Path(name).expanduser()
    if path.is_file() and format_of(path):
        return None
    if path.is_dir():
        is_policy = (path / POLICY_CONFIG).is_file() and not (path / INFO_PATH).exists()
        return path / POLICY_CONFIG if is_policy else None
    return path if path.exists() or path.suffix.lower() == ".json" else None


def read_deployment(path: Path) -> Deployment:
    """Raises AuditError."""
    try:
        document = read_json(path)
        # A training run's settings hold the policy's.
        policy = document["policy"] if isinstance(document.get("policy"), dict) else document
        if "input_features" in policy:
            return _policy(_PolicyConfig.model_validate(policy), path.parent)
        return Deployment(contract_interface(_contract(document)))
    except UnreadableError as error:
        raise AuditError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        raise AuditError(f"cannot read {path}: {first_complaint(error)}") from error


def _contract(document: dict[str, Any]) -> Contract:
    if "codebase_version" in document:
        raise UnreadableError("it is a dataset's info.json; name the dataset's folder instead")
    if (version := document.pop("format_version", FORMAT_VERSION)) not in (
        FORMAT_VERSION,
        str(FORMAT_VERSION),
    ):
        raise UnreadableError(f"it has format_version {version}, and this dr-audit reads {FORMAT_VERSION}")
    if not any(document.get(name) for name in Contract.model_fields):
        raise UnreadableError(
            "it is neither a contract (no features) nor a policy's config (no input_features)"
        )
    return Contract.model_validate(document)


def _policy(config: _PolicyConfig, folder: Path) -> Deployment:
    preprocessor = _Preprocessor()
    if (folder / _PREPROCESSOR).is_file():
        try:
            preprocessor = _Preprocessor.model_validate(read_json(folder / _PREPROCESSOR))
        except (UnreadableError, ValidationError) as error:
            raise AuditError(f"cannot read {folder / _PREPROCESSOR}, which may rename features") from error
    tensors: dict[str, NDArray[np.float64]] = {}
    unreadable = []
    for step in preprocessor.steps:
        try:
            tensors |= _tensors(inside(folder, step.state_file)) if step.state_file else {}
        except (UnreadableError, SafetensorError, OSError, ValueError):
            unreadable.append(str(step.state_file))
    names = config.dataset_feature_names | (
        {"action": config.action_feature_names} if config.action_feature_names else {}
    )
    features, cameras = {}, {}
    statistics: dict[str, NDArray[np.float64]] = {}
    for own_key, spec in (config.input_features | config.output_features).items():
        key = preprocessor.dataset_keys.get(own_key, own_key)
        feature = Feature(dtype="float32", shape=spec.shape, names=names.get(own_key))
        if spec.type == "VISUAL":
            feature.info["is_depth_map"] = 1 in spec.shape
        # Some policies pad their input with cameras that nothing feeds.
        if "empty_camera" in key:
            continue
        if spec.type == "VISUAL" or Camera(key, feature).is_array:
            cameras[key] = Lens(view_of(Camera(key, feature)))
        else:
            features[key] = Values(prod(spec.shape), feature.element_names)
            stored = {name: tensors.get(f"{own_key}.{name}") for name in ("mean", "std")}
            statistics |= {f"{key}.{name}": values for name, values in stored.items() if values is not None}
    return Deployment(Interface("policy", None, features, cameras), statistics, unreadable)


def _tensors(path: Path) -> dict[str, NDArray[np.float64]]:
    """The floating-point ones that NumPy can hold, each as one row."""
    if not path.is_file() or path.stat().st_size > limits.JSON_BYTES:
        raise UnreadableError("it is missing, or too large to hold statistics")
    with safe_open(path, framework="numpy") as file:
        names = [name for name in file.keys() if file.get_slice(name).get_dtype() in _TENSOR_TYPES]  # noqa: SIM118 (no dict)
        return {name: file.get_tensor(name).astype(np.float64).ravel() for name in names}
