"""Least squares over episodes in order, for the rules that hold pictures against draws."""

import numpy as np

from dr_audit.audit.foundation.arrays import Floats


def running_fits(design: Floats, measured: Floats) -> tuple[Floats, Floats, Floats]:
    """Sums over the first 1, 2, ... episodes, from which `unexplained` fits any stretch of them.

    `design` is (episode, row, term) and `measured` is (episode, row, measure).
    """
    return (
        np.einsum("nrk,nrl->nkl", design, design).cumsum(axis=0),
        np.einsum("nrk,nrm->nkm", design, measured).cumsum(axis=0),
        np.square(measured).sum(axis=1).cumsum(axis=0),
    )


def unexplained(gram: Floats, moments: Floats, squares: Floats) -> Floats:
    """Each measure's sum of squared residuals. Leading axes broadcast."""
    fitted = np.linalg.solve(gram + 1e-7 * np.eye(gram.shape[-1]), moments)
    return np.asarray((squares - (fitted * moments).sum(axis=-2)).clip(0))


def residuals(design: Floats, measured: Floats) -> Floats:
    """What a linear fit leaves of (row, measure)."""
    return np.asarray(measured - design @ (np.linalg.pinv(design, 1e-8) @ measured))
