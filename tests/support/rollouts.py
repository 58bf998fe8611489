"""Simulated rollouts and training data, as folders of provenance alone."""

import numpy as np

from support.failures import Collection


def world(seed, size, x=(0, 1)):
    """Attempts with the draws x, y and z, from 0 to 1."""
    rng = np.random.default_rng(seed)
    draws = {"x": rng.uniform(*x, size), "y": rng.random(size), "z": rng.random(size)}
    return Collection(rng, size, draws)


def recorded(root, made, fails, first_seed=0, **columns):
    """`fails` is each attempt's chance of failure. No range is declared."""
    made.fail(fails)
    seeds = np.arange(first_seed, first_seed + made.size, dtype=np.uint64)
    return made.write(root, dict.fromkeys(made.draws), **{"seed": seeds} | columns)
