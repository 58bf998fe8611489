"""Isaac Lab's recorder, which Mimic uses too: an outcome and a starting scene for each demo."""

from pathlib import Path

from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import (
    DemoFileKind,
    environment_of,
    read_demos,
    stored_values,
)
from dr_audit.audit.sources.importing.pipeline import Demo, demo_records, outcome_of, reading_hdf5
from dr_audit.audit.sources.source_records import SourceRecords

# Converters take the action from either of the first two, and the state from either of the others.
_TIED_BY = ("actions", "processed_actions", "obs/joint_pos", "obs/robot_joint_pos")


class IsaacLab(DemoFileKind):
    name = "isaaclab"

    def claims_demo(self, data: hdf5.Node, demo: hdf5.Node) -> bool:
        return hdf5.is_group(hdf5.member(demo, "initial_state")) or "success" in demo.attrs

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        with reading_hdf5(path) as file:
            scalar_first = not file.attrs.get("format_version")
        demos, places = read_demos(path, progress, lambda group, demo: _describe(group, demo, scalar_first))
        # The recorder stores no seed. One that a script added to several demos is the simulator's only one.
        seeds = [demo.seed for demo in demos if demo.seed is not None]
        scope = "attempt" if len(set(seeds)) == len(seeds) else "run"
        for demo in demos:
            demo.seed_scope = scope
        notes = []
        if all(demo.outcome == "failure" for demo in demos):
            notes.append(
                "No demo succeeded. Isaac Lab also writes that of a task that has no test of success."
            )
        return demo_records(
            f"{self.name} {environment_of(path).env_name or ''}",
            demos,
            values=lambda: stored_values(places, _TIED_BY),
            notes=notes,
        )


def _describe(group: hdf5.Node, demo: Demo, scalar_first: bool) -> None:
    attributes = group.attrs
    demo.outcome = outcome_of(bool(int(attributes["success"])) if "success" in attributes else None)
    if "seed" in attributes and (seed := int(attributes["seed"])) >= 0:  # -1 asks for a random one
        demo.seed = seed
    for _, kind in hdf5.members(group, "initial_state"):
        for name, entity in hdf5.members(kind):
            if (root := hdf5.member(entity, "root_pose")) is not None:
                demo.draws |= starts.pose(name, hdf5.first_row(root), scalar_first=scalar_first)
            if (joints := hdf5.member(entity, "joint_position")) is not None:
                demo.draws |= starts.elements(f"{name}.joint", hdf5.first_row(joints))
