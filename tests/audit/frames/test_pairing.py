import numpy as np

from dr_audit.audit.sources.similarity.sequences import pair_off


def test_hundreds_of_sketches_pair_off_and_a_stranger_takes_no_ones_place():
    random = np.random.default_rng(0)
    theirs, order = random.uniform(0, 255, (600, 12)), random.permutation(600)
    ours = np.vstack([theirs[0] + 9, theirs[order] + random.normal(0, 1, theirs.shape)])
    assert dict(pair_off(ours, theirs)) == dict(enumerate(order.tolist(), 1))
