"""Record what a simulator loop drew and what came of it, beside a LeRobot dataset or without one."""

from dr_audit.recorder.attempt import LiveAttempt
from dr_audit.recorder.core import Recorder
from dr_audit.recorder.dataset import RecordedDataset
from dr_audit.recorder.declarations import Param
from dr_audit.recorder.locks import AlreadyRecordingError
from dr_audit.recorder.resume import settle_runs
from dr_audit.schemas import (
    Bucket,
    Choice,
    Constant,
    Group,
    Jitter,
    LogUniform,
    Mixture,
    Normal,
    Schedule,
    Stage,
    Uniform,
)

__all__ = [
    "AlreadyRecordingError",
    "Bucket",
    "Choice",
    "Constant",
    "Group",
    "Jitter",
    "LiveAttempt",
    "LogUniform",
    "Mixture",
    "Normal",
    "Param",
    "RecordedDataset",
    "Recorder",
    "Schedule",
    "Stage",
    "Uniform",
    "settle_runs",
]
