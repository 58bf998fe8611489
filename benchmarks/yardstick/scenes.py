"""MuJoCo scenes: a robot, its job and its cameras, at a table."""

import atexit
import os

os.environ.setdefault("MUJOCO_GL", "osmesa")
os.environ.setdefault("LP_NUM_THREADS", "0")

import mujoco
import numpy as np

_BASE, _LINK, _SHOULDER, _FINGER = -0.35, 0.28, 0.12, 0.06
_OPEN, _SHUT, _MASS, _SLIPPERY = 0.045, 0.0, 0.05, 0.05
_HAND = f"""
<geom type="box" size=".05 .015 .01"/>
<camera name="wrist" pos="0 .07 .04" xyaxes="-1 0 0 0 -.87 .5" fovy="75"/>
<body><joint name="gripper" type="slide" axis="1 0 0" class="finger"/>
  <geom class="finger" pos=".005 0 -{_FINGER / 2}"/></body>
<body><joint name="follower" type="slide" axis="-1 0 0" class="finger"/>
  <geom class="finger" pos="-.005 0 -{_FINGER / 2}"/></body>"""
_BUMPER = """
<geom type="box" size=".035 .03 .02" pos="0 -.02 .11" contype="1"/>
<camera name="onboard" pos="0 -.05 .17" xyaxes="1 0 0 0 .5 .87" fovy="70"/>"""
_BAR = f'<geom type="capsule" size=".018" fromto="0 0 0 0 {_LINK} 0"/>'
_MAST = '<geom type="capsule" size=".012" fromto="0 0 0 0 0 .15"/>'
_X, _Y, _Z, _HERE, _END = "1 0 0", "0 1 0", "0 0 1", "0 0 0", f"0 {_LINK} 0"
# For each link: its joint's name, type and axis, its place on the link before, and what it carries.
_ROBOTS = {
    "gantry": [
        ("x", "slide", _X, f"0 0 {_FINGER}", ""),
        ("y", "slide", _Y, _HERE, ""),
        ("z", "slide", _Z, _HERE, _MAST + _HAND),
    ],
    "scara": [
        ("shoulder", "hinge", _Z, f"0 {_BASE} .24", _BAR),
        ("elbow", "hinge", _Z, _END, _BAR),
        ("z", "slide", _Z, f"0 {_LINK} {_FINGER - 0.24}", _MAST),
        ("roll", "hinge", _Z, _HERE, _HAND),
    ],
    "arm": [
        ("pan", "hinge", _Z, f"0 {_BASE} {_SHOULDER}", ""),
        ("shoulder", "hinge", _X, _HERE, _BAR),
        ("elbow", "hinge", _X, _END, _BAR),
        ("wrist", "hinge", _X, _END, ""),
        ("roll", "hinge", _Z, _HERE, _HAND),
    ],
    "rover": [
        ("x", "slide", _X, _HERE, ""),
        ("y", "slide", _Y, _HERE, ""),
        ("yaw", "hinge", _Z, _HERE, _BUMPER),
    ],
}
_CAMERAS = {
    "top": 'pos="0 0 .7"',
    "front": 'pos="0 .5 .35" xyaxes="-1 0 0 0 -.5 .87"',
    "corner": 'pos=".4 .35 .4" xyaxes="-.66 .75 0 -.42 -.37 .83"',
    "side": 'pos=".6 -.03 .22" xyaxes="0 1 0 -.26 0 .97"',
    "shoulder": 'pos="-.35 -.45 .6" xyaxes=".79 -.61 0 .44 .57 .69"',
}
_WEAVE = 'builtin="checker" rgb1="1 1 1" rgb2=".6 .6 .6" mark="random" random=".2" markrgb=".3 .3 .3"'


def _model(family, size):
    links = _ROBOTS[family.robot]
    robot = "".join(
        f'<body pos="{place}"><inertial pos="0 0 0" mass=".1" diaginertia="1e-3 1e-3 1e-3"/>'
        f'<joint name="{name}" type="{kind}" axis="{axis}"/>{load}'
        for name, kind, axis, place, load in links
    )
    robot = robot.replace("<body", '<body gravcomp="1"') + "</body>" * len(links)
    motors = "".join(
        f'<position joint="{name}" kp="{family.stiffness}" dampratio="1"/>' for name, *_ in links
    )
    grips = family.robot != "rover"
    half = 0.07 if family.job == "topple" else 0.025
    width = 0.012 if family.job == "topple" else 0.025
    shapes = {
        "cube": f'type="box" size=".025 {width} {half}"',
        "can": f'type="cylinder" size="{width} {half}"',
    }
    joint = '<joint type="slide" axis="0 1 0" damping="1"/>' if family.job == "pull" else "<freejoint/>"
    objects = "".join(
        f'<body name="{name}" pos="0 0 {half + 0.001}">{joint}'
        f'<geom name="{name}" {shapes[name]} mass="{_MASS}"/></body>'
        for name in family.targets
    )
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
    <option timestep="{1 / family.fps / 20}" integrator="implicitfast" cone="elliptic" impratio="10"/>
    <statistic extent="1"/>
    <visual><global offheight="{size[0]}" offwidth="{size[1]}"/>
      <headlight ambient=".25 .25 .25" diffuse=".1 .1 .1"/>
      <quality offsamples="0" shadowsize="0" numslices="8" numstacks="4" numquads="1"/></visual>
    <asset><texture name="weave" type="2d" width="64" height="64" {_WEAVE}/>
      <material name="table" specular="0" {'texture="weave" texrepeat="8 8"' * family.textured}/></asset>
    <default><default class="robot"><joint armature=".4"/>
      <geom contype="0" conaffinity="0" mass=".02" group="1" friction="{_SLIPPERY}" rgba=".8 .8 .85 1"/>
      <default class="finger"><joint armature=".05"/>
        <geom type="box" size=".005 .015 .028" contype="1"/></default>
    </default></default>
    <worldbody><light pos=".3 .2 1" dir="-.3 -.2 -1" directional="true" castshadow="false" specular="0 0 0"/>
      {"".join(f'<camera name="{name}" {pose}/>' for name, pose in _CAMERAS.items())}
      <geom name="table" type="plane" size=".7 .7 1" material="table" conaffinity="0"/>
      <body childclass="robot">{robot}</body>{objects}</worldbody>
    <equality>{'<joint joint1="gripper" joint2="follower"/>' * grips}</equality>
    <actuator>{motors}{'<position joint="gripper" kp="150" kv="8"/>' * grips}</actuator></mujoco>""")


class TableScene:
    """A scene is reset with the values to apply, and then steps toward joint targets."""

    def __init__(self, family, size):
        self.family, self.model = family, _model(family, size)
        self.data, self.renderer = mujoco.MjData(self.model), mujoco.Renderer(self.model, *size, max_geom=50)
        self.joints = [self.model.joint(joint).name for joint in self.model.actuator_trnid[:, 0]]
        self._fovs = self.model.cam_fovy.copy()
        atexit.register(self.renderer.close)

    def reset(self, values):
        """Returns what the simulator reports for the physics draws."""
        model, data, family = self.model, self.data, self.family
        model.geom("table").rgba[:3] = values["table"]
        model.geom("table").friction[0] = values.get("table_friction", _SLIPPERY)
        model.light_diffuse[0] = values["light"]
        model.cam_fovy = self._fovs * values["fov"]
        if family.camouflaged:
            model.geom_rgba[1:, :3] = np.multiply(values["table"], 0.92)
        for place, name in enumerate(family.targets):
            body, geom = model.body(name), model.geom(name)
            if not family.camouflaged:
                geom.rgba[:3] = np.roll(values["object"], place)
            geom.friction[0] = values["friction"]
            body.inertia *= _MASS * values["mass"] / body.mass
            body.mass = _MASS * values["mass"]
            body.pos[:2] = np.add(values["start"], [0.16 * place - 0.08 * (len(family.targets) - 1), 0])
            if family.job != "pull":
                model.joint(body.jntadr[0]).qpos0[:2] = body.pos[:2]
        mujoco.mj_setConst(model, data)
        mujoco.mj_resetData(model, data)
        self._target = model.body(values["target"])
        data.ctrl = data.qpos[: model.nu] = self.joint_targets(self.waypoints(0)[0])
        if "gripper" in self.joints:
            data.joint("follower").qpos = data.joint("gripper").qpos
        mujoco.mj_forward(model, data)
        # A contact has the larger friction of its two surfaces.
        friction = max(model.geom(name).friction[0] for name in ("table", values["target"]))
        return {"mass": self._target.mass[0] / _MASS, "friction": friction}

    def waypoints(self, miss):
        """Places of the fingertips, each with the gripper's opening."""
        (x, y), job = self._target.pos[:2], self.family.job
        home = (x if self.family.starts_in_line else 0, -0.16, 0.12, _OPEN)
        x += 0.075 * miss
        if job in ("push", "topple"):
            z = 0.008 if job == "push" else 0.09
            return [home, (x, y - 0.07, z, _SHUT), (x, y + 0.08, z, _SHUT), (x, y - 0.03, 0.12, _SHUT)]
        y -= 0.06 * miss
        end = (x, y - 0.03, 0.13) if job == "lift" else (x, y - 0.1, 0.012)
        return [home, (x, y, 0.08, _OPEN), (x, y, 0.012, _OPEN), (x, y, 0.012, _SHUT), (*end, _SHUT)]

    def joint_targets(self, point):
        x, y, z, grip = point
        grip = _OPEN if grip > _OPEN * 0.8 else _SHUT
        if self.family.robot == "gantry":
            return [x, y, z, grip]
        if self.family.robot == "rover":
            return [x, y, np.arctan2(x, 0.4 - y)]
        pan, reach = np.arctan2(-x, y - _BASE), np.hypot(x, y - _BASE)
        rise = z + _FINGER - _SHOULDER if self.family.robot == "arm" else 0
        elbow = -np.arccos((reach**2 + rise**2) / (2 * _LINK**2) - 1)
        if self.family.robot == "scara":
            return [pan - elbow / 2, elbow, z, -pan - elbow / 2, grip]
        shoulder = np.arctan2(rise, reach) - elbow / 2
        return [pan, shoulder, elbow, -shoulder - elbow, -pan, grip]

    def step(self, targets):
        self.data.ctrl = targets
        mujoco.mj_step(self.model, self.data, 20)
        mujoco.mj_forward(self.model, self.data)
        if self.data.warning.number.any():
            raise RuntimeError(f"the simulation of {self.family.name} became unstable")

    def state(self):
        return self.data.qpos[: self.model.nu].copy()

    def picture(self, camera):
        self.renderer.update_scene(self.data, camera)
        return self.renderer.render()

    def millimetres(self, camera):
        self.renderer.enable_depth_rendering()
        metres = self.picture(camera)
        self.renderer.disable_depth_rendering()
        return np.where(metres < 5, 1000 * metres, 0).round().astype(np.uint16)[..., None]

    def succeeded(self):
        _, forward, up = self.data.body(self._target.id).xpos - self._target.pos
        tests = {"push": forward > 0.04, "pull": forward < -0.05, "lift": up > 0.06, "topple": up < -0.02}
        return bool(tests[self.family.job])
