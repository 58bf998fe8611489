"""PushT, with the interface of a table scene. The table's colour and the light tint its picture."""

import numpy as np
from gym_pusht.envs.pusht import PushTEnv


class PushTScene:
    joints = ["x", "y"]

    def __init__(self, family, size):
        self.env = PushTEnv(obs_type="state", observation_height=size[0], observation_width=size[1])

    def reset(self, values):
        self._start = np.multiply(values["start"], 1500) + np.array([256, 280])
        self.env.reset(options={"reset_to_state": [256, 470, *self._start, 20 * values["start"][0]]})
        self.env.block.mass *= values["mass"]
        for shape in self.env.block.shapes:
            shape.friction, shape.color = values["friction"], (*np.multiply(values["object"], 255), 255)
        self._tint = np.multiply(values["table"], values["light"] + 0.2).astype(np.float32)
        self._start = self._centre()
        return {"mass": self.env.block.mass, "friction": shape.friction}

    def waypoints(self, miss):
        x, y = self._start
        x += 150 * miss * np.sign(256 - x)
        return [(256, 470), (x, min(y + 110, 480)), (x, y - 70), (x + 30, y + 40)]

    def joint_targets(self, point):
        return point

    def step(self, targets):
        self.env.step(targets)

    def state(self):
        return np.array(self.env.agent.position)

    def picture(self, camera):
        return (self.env._render() * self._tint).astype(np.uint8)

    def succeeded(self):
        return bool(self._centre()[1] < self._start[1] - 25)

    def _centre(self):
        return np.array(self.env.block.local_to_world(self.env.block.center_of_gravity))
