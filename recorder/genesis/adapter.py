"""Applying draws to a built Genesis scene, and reading back what its solver will really use.

Works with Genesis 1.3.3 and 1.4. In a scene with several environments, a ratio is one value for each.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dr_audit.recorder.values import as_array

# Genesis raises the friction of any contact to at least this.
_LEAST_FRICTION = 0.01


def to_numpy(tensor: Any) -> NDArray[np.float64]:
    return as_array(tensor).astype(np.float64)


class Mass:
    """An entity's mass as a ratio of what it was when this was made, so that resets never compound.

    Its inertia changes with it, as for the same shape in a denser material, unless `scale_inertia` is off.
    """

    def __init__(self, entity: Any, *, scale_inertia: bool = True) -> None:
        self._solver, self._scale_inertia = entity.solver, scale_inertia
        self._links = list(range(entity.link_start, entity.link_end))
        # Before 1.4 the mass is a fixed part plus a shift, and `get_mass()` leaves the shift out.
        self._shifts = hasattr(self._solver, "set_links_mass_shift")
        self._nominal = self._link_masses()
        links = self._solver.dyn_info.links
        self._nominal_fields = [
            (field, field.to_numpy()[self._links])
            for field in (links.inertial_mass, links.inertial_i, links.invweight)
        ]

    def scale(self, ratio: ArrayLike) -> None:
        ratios = to_numpy(ratio)
        if not (np.isfinite(ratios) & (ratios > 0)).all():
            raise ValueError(f"a mass ratio must be finite and above 0, not {ratios}")
        if not self._solver._options.batch_links_info:
            if np.ptp(ratios):
                raise ValueError(
                    "these environments share one mass and inertia: to give each its own, build the scene "
                    "with rigid_options=gs.options.RigidOptions(batch_links_info=True)"
                )
            ratios = np.asarray(ratios.flat[0])
        by_link = ratios[..., None] * np.ones(len(self._links))
        # Genesis multiplies the inertia it has, so rounding would make an attempt depend on those before.
        for field, nominal in self._nominal_fields:
            values = field.to_numpy()
            values[self._links] = nominal
            field.from_numpy(values)
        masses = self._nominal * by_link
        if not self._shifts:
            self._solver.set_links_mass(masses, self._links, scale_inertia=self._scale_inertia)
            return
        if self._scale_inertia:
            self._solver.set_links_inertia(by_link, self._links)
            # Or the next step would still use the inertia that the last reset or step worked out.
            self._solver._is_forward_pos_updated = self._solver._is_forward_vel_updated = False
        fixed = to_numpy(self._solver.get_links_inertial_mass(self._links))
        self._solver.set_links_mass_shift(masses - fixed, self._links)

    def kilograms(self) -> NDArray[np.float64]:
        return np.asarray(self._link_masses().sum(axis=-1))

    def ratio(self) -> NDArray[np.float64]:
        return np.asarray(self.kilograms() / self._nominal.sum(axis=-1))

    def _link_masses(self) -> NDArray[np.float64]:
        if self._shifts:
            fixed = to_numpy(self._solver.get_links_inertial_mass(self._links))
            return fixed + to_numpy(self._solver.get_links_mass_shift(self._links))
        return to_numpy(self._solver.get_links_mass(self._links))


class Friction:
    """The friction between `subject` and what it touches, as a ratio of what it was when this was made.

    Each is an entity or a link. Genesis gives a contact the larger friction of its two surfaces, so lowering
    one side alone changes nothing: `scale` sets all sides, and `ratio` reads the contacts' friction.
    """

    def __init__(self, subject: Any, touches: Any, *also_touches: Any) -> None:
        self._solver = subject.solver
        self._subject = [geom.idx for geom in subject.geoms]
        self._others = [geom.idx for other in (touches, *also_touches) for geom in other.geoms]
        if not self._subject or not self._others:
            raise ValueError("friction needs collision geometry on both sides")
        self._geoms = self._subject + self._others
        self._nominal_ratios = to_numpy(self._solver.get_geoms_friction_ratio(self._geoms))
        self._nominal = self.coefficients()

    def scale(self, ratio: ArrayLike) -> None:
        self._solver.set_geoms_friction_ratio(
            self._nominal_ratios * np.asarray(ratio)[..., None], self._geoms
        )

    def coefficients(self) -> NDArray[np.float64]:
        """The friction of each pair of one of the subject's geoms and another, along the last axis."""
        surfaces = to_numpy(self._solver.get_geoms_friction()) * to_numpy(
            self._solver.get_geoms_friction_ratio()
        )
        pairs = np.maximum(surfaces[..., self._subject, None], surfaces[..., None, self._others])
        return np.maximum(pairs, _LEAST_FRICTION).reshape(*surfaces.shape[:-1], -1)

    def ratio(self) -> NDArray[np.float64]:
        """Of the pair that changed least, so that one surface that masks the draw is enough to show."""
        ratios = self.coefficients() / self._nominal
        least_changed = np.abs(np.log(ratios)).argmin(axis=-1, keepdims=True)
        return np.take_along_axis(ratios, least_changed, axis=-1)[..., 0]


def camera_pose(camera: Any) -> dict[str, NDArray[np.float64]]:
    """Where the camera is (`pos`) and what it looks at (`lookat`), in metres, as `set_pose` takes them."""
    # The getters add the offset at which the camera's environment is drawn, for some renderers only.
    return {"pos": to_numpy(camera._pos), "lookat": to_numpy(camera._lookat)}


def camera_fov(camera: Any) -> float:
    """The vertical field of view in degrees, from the camera's projection."""
    return float(np.degrees(2 * np.arctan(camera.res[1] / 2 / camera.intrinsics[1, 1])))
