"""The Genesis scene: a Franka at a table with three fruits and a bowl, seen by two cameras."""

import colorsys
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.recorder.genesis import expert
from dr_audit.recorder.genesis.adapter import Friction, Mass, camera_fov, camera_pose, to_numpy
from dr_audit.recorder.genesis.meshes import BOWL, FRUITS, Array, mjcf, shape
from dr_audit.recorder.genesis.randomization import FRICTION, Domain, knobs, vector
from dr_audit.recorder.genesis.settings import CollectorError, Settings

CAMERAS = ("world", "wrist")
OBJECTS = (*FRUITS, BOWL)
FIRST_BUILD_NOTE = "Building the scene. The first build on a machine compiles kernels, which takes minutes."

_FRANKA = "xml/franka_emika_panda/panda.xml"
_FINGERTIPS = np.array([0, 0, 0.1034])
# Newtons a finger. A light grip: enough for nominal fruit, so that friction and mass decide the outcome.
_GRIP_FORCE = 1.8
_SETTLE_SECONDS = 0.3
_TABLE_HEIGHT = 0.7


def steps_per_frame(fps: int) -> int:
    """Physics runs at 100 Hz or a little more, so that every frame falls exactly on a step."""
    return math.ceil(100 / fps)


class Scene:
    """Built once for an appearance. `reset` leaves nothing of earlier attempts behind."""

    def __init__(self, settings: Settings, domain: Domain) -> None:
        import genesis as gs

        if not gs._initialized:
            backend = gs.cpu if settings.cpu else None
            gs.init(backend=backend, seed=0, logging_level="error", use_deterministic_algorithms=True)
        self.backend: str = gs.backend.name
        self._gs, self._depth = gs, settings.depth
        self.step_seconds = 1 / (settings.fps * steps_per_frame(settings.fps))
        self._scene = gs.Scene(
            sim_options=gs.options.SimOptions(dt=self.step_seconds),
            vis_options=gs.options.VisOptions(
                shadow=False,
                ambient_light=(0.3, 0.3, 0.3),
                lights=[
                    {"type": "directional", "dir": (-0.45, 0.3, -1), "color": (1, 1, 1), "intensity": 2.6}
                ],
            ),
            show_viewer=False,
        )
        self._add_entities(domain)
        self._cameras = {
            name: self._scene.add_camera(
                res=(settings.img_width, settings.img_height),
                fov=domain[f"camera_fov.{name}"],
                near=0.01,
                far=10,
            )
            for name in CAMERAS
        }
        self._scene.build()

        self._hand = self.robot.get_link("hand")
        mount = gs.utils.geom.pos_lookat_up_to_T(
            np.array([0.09, 0, 0.015]), np.array([0, 0, 0.15]), np.array([1.0, 0, 0])
        )
        self._cameras["wrist"].attach(self._hand, mount)
        fingers, force = [7, 8], np.full(2, _GRIP_FORCE)
        self.robot.set_dofs_kp(np.full(2, 400.0), fingers)
        self.robot.set_dofs_kv(np.full(2, 20.0), fingers)
        self.robot.set_dofs_force_range(-force, force, fingers)
        self._masses = {
            name: Mass(self.objects[name], scale_inertia=settings.scale_inertia) for name in FRUITS
        }
        surfaces = self.robot, self._table, self.objects[BOWL]
        self._frictions = {name: Friction(self.objects[name], *surfaces) for name in FRUITS}

    def _add_entities(self, domain: Domain) -> None:
        gs = self._gs

        def box(size: Any, pos: Any, color: Any, collision: bool = False) -> Any:
            morph = gs.morphs.Box(size=size, pos=pos, fixed=True, collision=collision)
            return self._scene.add_entity(morph, surface=gs.surfaces.Rough(color=tuple(color)))

        box((8, 8, 0.1), (0, 0, -_TABLE_HEIGHT - 0.05), (0.36, 0.38, 0.42), collision=True)
        box((0.1, 8, 4), (-1.2, 0, 1), (0.8, 0.82, 0.85))
        box((8, 0.1, 4), (0, 2.2, 1), (0.8, 0.82, 0.85))
        self._table = box(
            (1.1, 1.2, 0.04), (0.3, 0, -0.02), vector(domain, "table_color", "rgb"), collision=True
        )
        for x in (-0.19, 0.79):
            for y in (-0.54, 0.54):
                box((0.05, 0.05, _TABLE_HEIGHT), (x, y, -_TABLE_HEIGHT / 2 - 0.04), (0.2, 0.2, 0.22))
        self.robot = self._scene.add_entity(
            gs.morphs.MJCF(file=_FRANKA), material=gs.materials.Rigid(gravity_compensation=1.0)
        )
        self.objects: dict[str, Any] = {}
        for place, name in enumerate(OBJECTS):
            # Clear of each other until the first reset places them.
            pos = (0.7, 0.3 * place - 0.45, shape(name).rest_height)
            morph = gs.morphs.MJCF(
                file=mjcf(name), pos=pos, decimate=False, align=False, default_armature=None
            )
            self.objects[name] = self._scene.add_entity(morph)
            color = colorsys.hsv_to_rgb(*vector(domain, f"object_colors.{name}", "hsv"))
            self.objects[name].vgeoms[0].vmesh.set_color((*color, 1.0))

    def reset(self, domain: Domain) -> None:
        self._scene.reset()
        self.robot.set_qpos(expert.HOME)
        for name, entity in self.objects.items():
            entity.set_pos(np.append(vector(domain, f"object_poses.{name}", "xy"), shape(name).rest_height))
        for name in FRUITS:
            half_yaw = float(domain[f"object_poses.{name}.yaw"]) / 2
            self.objects[name].set_quat(np.array([math.cos(half_yaw), 0, 0, math.sin(half_yaw)]))
            self._frictions[name].scale(float(domain[FRICTION]))
            self._masses[name].scale(float(domain[f"mass_ratios.{name}"]))
        for _ in range(round(_SETTLE_SECONDS / self.step_seconds)):
            self.step(expert.HOME)
        pos, lookat = (vector(domain, f"world_camera_pose.{part}", "xyz") for part in ("pos", "lookat"))
        # Without `up`, Genesis keeps the last pose's, and the picture rolls a little more at each reset.
        self._cameras["world"].set_pose(pos=pos, lookat=lookat, up=(0, 0, 1))

    def read_back(self, pick: str) -> dict[str, float]:
        """Every numeric parameter as the scene has it. Friction is that of the picked fruit's contacts."""
        values = {FRICTION: float(self._frictions[pick].ratio())}

        def add(name: str, elements: Any, numbers: Any) -> None:
            values.update(
                {f"{name}.{e}": float(number) for e, number in zip(elements, numbers, strict=False)}
            )

        add("table_color", "rgb", _color(self._table))
        add("camera_fov", CAMERAS, map(camera_fov, self._cameras.values()))
        add("mass_ratios", FRUITS, (mass.ratio() for mass in self._masses.values()))
        for part, point in camera_pose(self._cameras["world"]).items():
            add(f"world_camera_pose.{part}", "xyz", point)
        for name, entity in self.objects.items():
            add(f"object_colors.{name}", "hsv", colorsys.rgb_to_hsv(*_color(entity)))
            add(f"object_poses.{name}", ("x", "y", "yaw"), (*self.position(name)[:2], self.yaw(name)))
        return values

    def step(self, targets: Array) -> bool:
        """Advance by one physics step. False if the solver diverged."""
        self.robot.control_dofs_position(targets)
        try:
            self._scene.step(update_visualizer=False)
        except self._gs.GenesisException as error:
            if "nan" not in str(error) and "not finite" not in str(error):
                raise
            return False
        return True

    def reach(self, fingertips: Array, yaw: float, near: Array) -> Array:
        down = np.array([0, math.cos(yaw / 2), math.sin(yaw / 2), 0])
        # One sample: further ones start from random joints.
        joints = self.robot.inverse_kinematics(
            self._hand, fingertips + _FINGERTIPS, down, init_qpos=near, max_samples=1, max_solver_iters=50
        )
        return to_numpy(joints)

    def joints(self) -> Array:
        return to_numpy(self.robot.get_qpos())

    def position(self, name: str) -> Array:
        return to_numpy(self.objects[name].get_pos())

    def yaw(self, name: str) -> float:
        w, x, y, z = to_numpy(self.objects[name].get_quat())
        return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))

    def fingertips(self) -> Array:
        w, x, y, z = to_numpy(self._hand.get_quat())
        pointing = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        return np.asarray(to_numpy(self._hand.get_pos()) + pointing * _FINGERTIPS[2])

    def images(self) -> dict[str, NDArray[Any]]:
        """Colour by camera name, and with `depth`, millimetres under `<camera>_depth`."""
        images = {}
        for index, (name, camera) in enumerate(self._cameras.items()):
            # Forced, since Genesis otherwise judges by its step counter whether the picture is out of date.
            color, depth, _, _ = camera.render(depth=self._depth, force_render=index == 0)
            images[name] = np.ascontiguousarray(color)
            if self._depth:
                images[f"{name}_depth"] = np.rint(depth * 1000).astype(np.uint16)[..., None]
        return images

    def assets(self) -> dict[str, list[Path] | bytes]:
        model = Path(self._gs.utils.get_assets_dir(), _FRANKA)
        robot = [model, *sorted(model.parent.glob("assets/*.*"))]
        return {"franka_emika_panda": robot, **{name: mjcf(name).encode() for name in OBJECTS}}

    def close(self) -> None:
        self._scene.destroy()


class SceneCache:
    """Holds one scene, and builds another only when the settings or a build-time value change."""

    def __init__(self, build: Callable[[Settings, Domain], Scene] = Scene) -> None:
        self._build = build
        self._scene: Scene | None = None
        self._key: object = None

    def get(self, settings: Settings, domain: Domain) -> Scene:
        key = settings, [domain[knob.name] for knob in knobs(settings) if knob.when == "build"]
        if self._scene is None or key != self._key:
            self.close()
            try:
                self._scene, self._key = self._build(settings, domain), key
            except Exception as error:
                reason = str(error).strip().partition("\n")[0]
                raise CollectorError(
                    f"Genesis could not build the scene ({type(error).__name__}: {reason}); without a "
                    "display it needs EGL (on Debian: libegl1, libgl1, libegl-mesa0, libgl1-mesa-dri)"
                ) from error
        return self._scene

    def close(self) -> None:
        scene, self._scene = self._scene, None
        if scene is not None:
            scene.close()


def _color(entity: Any) -> tuple[float, float, float]:
    """What the renderer is given for the entity's first visual mesh."""
    red, green, blue = entity.vgeoms[0].vmesh.surface.get_rgba().color[:3]
    return red, green, blue
