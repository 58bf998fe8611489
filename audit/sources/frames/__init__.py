"""Decoding the frames of episodes and of failed attempts."""

from dr_audit.audit.sources.frames.depth_scale import INVALID_COLOUR, DepthScale
from dr_audit.audit.sources.frames.footage import Footage, episode_footage
from dr_audit.audit.sources.frames.pairs import colour_partner
from dr_audit.audit.sources.frames.picture import Picture
from dr_audit.audit.sources.frames.source import FrameSource, with_frames

__all__ = [
    "INVALID_COLOUR",
    "DepthScale",
    "Footage",
    "FrameSource",
    "Picture",
    "colour_partner",
    "episode_footage",
    "with_frames",
]
