"""The scene families. A third of them are set aside: tune no rule on those."""

from dataclasses import dataclass

H264, AV1 = "libx264", "libsvtav1"


@dataclass(frozen=True)
class Family:
    name: str
    robot: str
    job: str
    cameras: tuple[str, ...]
    size: tuple[int, int]
    """Height and width of most datasets."""
    codec: str
    crf: int
    actions: str
    """`position`, `delta` or `velocity`."""
    looks: str
    """One for each `episode`, for each `group`, from a short `list`, or `subtle`: groups that differ only in
    the field of view and the object's colour."""
    pace: str = "steady"
    """Or `pauses`, `uneven` or `shaky`."""
    fps: int = 10
    targets: tuple[str, ...] = ("cube",)
    stiffness: float = 900
    textured: bool = False
    camouflaged: bool = False
    """The robot and the objects have the table's colour."""
    grain: int = 0
    """Sensor noise, in grey levels."""
    depth: bool = False
    """Whether the last camera also gives depth."""
    starts_in_line: bool = False
    """The hand starts in line with its target, and not at one home pose."""
    reads_friction: bool = True
    heaviest: float = 2
    curriculum: bool = False
    aside: bool = False

    @property
    def grouped(self):
        return self.looks in ("group", "subtle")


_BOTH = ("cube", "can")
# fmt: off
FAMILIES = {family.name: family for family in (
    Family("gantry-push", "gantry", "push", ("top",), (64, 64), H264, 30, "position", "group",
           pace="pauses", camouflaged=True, reads_friction=False),
    Family("arm-lift", "arm", "lift", ("front", "wrist"), (72, 96), AV1, 30, "position", "episode",
           textured=True, targets=_BOTH),
    Family("scara-pull", "scara", "pull", ("corner", "top"), (64, 64), H264, 23, "delta", "list",
           pace="uneven", targets=_BOTH, curriculum=True),
    Family("gantry-lift", "gantry", "lift", ("wrist",), (64, 64), AV1, 42, "velocity", "group",
           pace="uneven", starts_in_line=True),
    Family("arm-topple", "arm", "topple", ("corner", "wrist"), (64, 80), H264, 35, "position", "subtle",
           pace="shaky", fps=15, stiffness=200, grain=3),
    Family("pusht", "pusht", "push", ("top",), (96, 96), AV1, 30, "position", "episode", pace="pauses"),
    Family("scara-lift", "scara", "lift", ("side", "wrist"), (64, 64), H264, 28, "position", "group",
           pace="pauses", targets=_BOTH, reads_friction=False, aside=True),
    Family("rover-topple", "rover", "topple", ("onboard", "top"), (64, 96), AV1, 36, "velocity", "list",
           pace="shaky", textured=True, targets=_BOTH, aside=True),
    Family("arm-push", "arm", "push", ("shoulder",), (96, 128), H264, 20, "delta", "episode",
           pace="uneven", fps=12, stiffness=400, camouflaged=True, aside=True),
)}
# fmt: on
