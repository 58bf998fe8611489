"""The two sides of a split: naming them, comparing their groups, and planning ones with no leak."""

from dr_audit.audit.analyses.splits.groups import GroupSides, episode_groups, group_sides
from dr_audit.audit.analyses.splits.options import SplitOptions, resolve_split
from dr_audit.audit.analyses.splits.split import CLAIMS, EVAL, TRAIN, Claim, Split

__all__ = [
    "CLAIMS",
    "EVAL",
    "TRAIN",
    "Claim",
    "GroupSides",
    "Split",
    "SplitOptions",
    "episode_groups",
    "group_sides",
    "resolve_split",
]
