"""Record what a simulator loop drew and what came of it, beside a LeRobot dataset or without one."""

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import Recorder
from dr_audit.recorder.dataset import RecordedDataset
from dr_audit.recorder.declarations import Param
from dr_audit.recorder.plan import Case, Plan, PlanError
from dr_audit.recorder.resume import settle_runs
from dr_audit.recorder.saving import NeedsRepairError
from dr_audit.schemas import (
    Action,
    Bucket,
    Choice,
    Constant,
    Contract,
    Group,
    Jitter,
    LogUniform,
    Mixture,
    Normal,
    Schedule,
    Segment,
    Stage,
    Uniform,
    Vector,
    View,
)
from dr_audit.schemas.locks import AlreadyRecordingError

__all__ = [
    "Action",
    "AlreadyRecordingError",
    "Bucket",
    "Case",
    "Choice",
    "Constant",
    "Contract",
    "Group",
    "Jitter",
    "LiveAttempt",
    "LogUniform",
    "Mixture",
    "NeedsRepairError",
    "Normal",
    "Param",
    "Plan",
    "PlanError",
    "RecordedDataset",
    "Recorder",
    "Schedule",
    "Segment",
    "Stage",
    "Uniform",
    "Vector",
    "View",
    "settle_runs",
]
