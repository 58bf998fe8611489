"""Decoding the frames of episodes and of failed attempts."""

from dr_audit.audit.frames.depth_scale import INVALID_COLOUR, DepthScale
from dr_audit.audit.frames.footage import Footage, attempt_footage, episode_footage
from dr_audit.audit.frames.pairs import colour_partner
from dr_audit.audit.frames.picture import Picture
from dr_audit.audit.frames.source import FrameSource

__all__ = [
    "INVALID_COLOUR",
    "DepthScale",
    "Footage",
    "FrameSource",
    "Picture",
    "attempt_footage",
    "colour_partner",
    "episode_footage",
]
