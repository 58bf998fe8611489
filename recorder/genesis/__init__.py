"""Genesis: an adapter for anyone's scene, and the pick-and-place collector behind `dr-audit record`.

Genesis and LeRobot are imported only when a scene is built or a dataset is written.
"""

from dr_audit.recorder.genesis.adapter import Friction, Mass, camera_fov, camera_pose

__all__ = ["Friction", "Mass", "camera_fov", "camera_pose"]
