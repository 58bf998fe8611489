"""What a dataset offers a policy, or what a deployment will feed it, in one form for comparing."""

from dataclasses import dataclass, field
from math import prod

from dr_audit.audit.analyses.diff.results import Kind
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.contracts import declared_contracts
from dr_audit.audit.sources.dataset import Camera, Dataset
from dr_audit.audit.sources.frames.depth import declared_unit
from dr_audit.schemas import Action, Contract, Segment, Vector, View
from dr_audit.schemas.contract import MAX_WIDTH
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

_DEPTH_RANGE = ("depth_min", "depth_max", "shift", "use_log")


@dataclass(frozen=True)
class Values:
    """A feature that is no camera. None is whatever a side does not say."""

    width: int
    names: list[str] | None = None
    vector: Vector | None = None
    storage: str | None = None

    def elements(self) -> list[str | None]:
        """The contract's name for each place of the present frame, and otherwise the feature's."""
        names: list[str | None] = [*self.names] if self.names else [None] * min(self.width, MAX_WIDTH)
        for segment, places in self.vector.positions() if self.vector else ():
            for place, name in zip(places[0], segment.elements or (), strict=False):
                names[place] = name
        return names


@dataclass(frozen=True)
class Lens:
    view: View
    storage: str | None = None
    depth_range: str | None = None


@dataclass(frozen=True)
class Interface:
    kind: Kind
    fps: float | None = None
    features: dict[str, Values] = field(default_factory=dict)
    cameras: dict[str, Lens] | None = None
    action: Action | None = None


def dataset_interface(dataset: Dataset, contract: Contract | None) -> Interface:
    info, contract = dataset.info, contract or Contract()
    cameras = {camera.key: _lens(camera, contract) for camera in dataset.cameras}
    features = {}
    for key, feature in info.features.items():
        if key not in cameras and key not in INDEX_COLUMNS:
            width, vector = prod(feature.shape), contract.features.get(key)
            fitting = vector if vector and vector.width == width else None
            features[key] = Values(width, feature.element_names, fitting, f"{feature.dtype} {feature.shape}")
    return Interface("dataset", info.stored_fps, features, cameras, contract.action)


def contract_interface(contract: Contract) -> Interface:
    features = {}
    for key, vector in contract.features.items():
        first = vector.segments[0]
        only_names = vector == _plain_vector(first.name, first.width, first.elements)
        features[key] = (
            Values(vector.width, first.elements) if only_names else Values(vector.width, None, vector)
        )
    cameras = (
        None if contract.cameras is None else {key: Lens(view) for key, view in contract.cameras.items()}
    )
    return Interface("contract", contract.fps, features, cameras, contract.action)


def as_contract(interface: Interface) -> Contract:
    """An observation or action that has no declaration becomes one segment, with the names that it has."""
    features = {
        key: values.vector or _plain_vector(key.rpartition(".")[2] or key, values.width, values.names)
        for key, values in interface.features.items()
        if values.vector or (is_policy_feature(key) and 0 < values.width <= MAX_WIDTH)
    }
    cameras = {key: lens.view for key, lens in (interface.cameras or {}).items()}
    return Contract(features=features, action=interface.action, cameras=cameras, fps=interface.fps)


def is_policy_feature(key: str) -> bool:
    """LeRobot gives a policy every such feature of its dataset."""
    return key.startswith(("observation", "action"))


def view_of(camera: Camera) -> View:
    width, height = camera.size if camera.size and max(camera.size) <= MAX_WIDTH else (None, None)
    return View(width=width, height=height, depth=camera.is_depth)


def _lens(camera: Camera, contract: Contract) -> Lens:
    declared = (contract.cameras or {}).get(camera.key, View())
    unit = declared_unit(camera) or declared.unit
    if unit is None and camera.is_array:
        unit = "m" if camera.feature.dtype.startswith("float") else "mm"
    details = {name: camera.feature.detail(name) for name in _DEPTH_RANGE}
    return Lens(
        view_of(camera).model_copy(update={"unit": unit if camera.is_depth else None}),
        " ".join(str(part) for part in (camera.codec, camera.feature.detail("pix_fmt")) if part),
        ", ".join(f"{name} {value:g}" for name, value in details.items() if isinstance(value, int | float))
        or None,
    )


def _plain_vector(name: str, width: int, elements: list[str] | None) -> Vector:
    usable = elements and all(elements) and len(set(elements)) == width
    return Vector(segments=[Segment(name=name, width=width, elements=elements if usable else None)])


def latest_contract(catalog: Catalog) -> tuple[Contract, list[str]]:
    """What the latest run declared, filled in from meta/info.json; and what speaks against relying on it."""
    declared = declared_contracts(catalog)
    shapes = {key: feature.shape for key, feature in catalog.dataset.info.features.items()}
    doubts = [f"the runs declare {len(declared)} different contracts; this is the latest"] * (
        len(declared) > 1
    )
    for misfit in declared[-1].misfits(shapes).values() if declared and shapes else ():
        doubts.append(f"the declared contract does not fit: {misfit}")
    return as_contract(dataset_interface(catalog.dataset, declared[-1] if declared else None)), doubts
