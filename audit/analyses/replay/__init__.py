"""Rerunning a recorded attempt: whether it comes out the same, and which change flips its outcome."""

from dr_audit.audit.analyses.replay.replayers import has_replayer
from dr_audit.audit.analyses.replay.report import TOLERANCE, Replay, ReplayReport, Trial, replay
from dr_audit.audit.analyses.replay.request import replaying

__all__ = ["TOLERANCE", "Replay", "ReplayReport", "Trial", "has_replayer", "replay", "replaying"]
