"""Decoding the frames of episodes and of failed attempts."""

from dr_audit.audit.frames.footage import Footage, attempt_footage, episode_footage
from dr_audit.audit.frames.picture import Picture
from dr_audit.audit.frames.source import FrameSource

__all__ = ["Footage", "FrameSource", "Picture", "attempt_footage", "episode_footage"]
