"""The provenance format: pydantic models, their Arrow schemas, and their place on disk."""

from dr_audit.schemas.base import FORMAT_VERSION
from dr_audit.schemas.contract import Action, Contract, Segment, Vector, View
from dr_audit.schemas.distributions import (
    Bucket,
    Choice,
    Constant,
    Distribution,
    Jitter,
    LogUniform,
    Mixture,
    Normal,
    Uniform,
)
from dr_audit.schemas.records import APPEARANCE, Attempt, Draw, Group, Parameter, Phase, Run, Schedule, Stage

__all__ = [
    "APPEARANCE",
    "FORMAT_VERSION",
    "Action",
    "Attempt",
    "Bucket",
    "Choice",
    "Constant",
    "Contract",
    "Distribution",
    "Draw",
    "Group",
    "Jitter",
    "LogUniform",
    "Mixture",
    "Normal",
    "Parameter",
    "Phase",
    "Run",
    "Schedule",
    "Segment",
    "Stage",
    "Uniform",
    "Vector",
    "View",
]
