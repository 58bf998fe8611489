"""A quick run of benchmarks/triage_calibration.py."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from dr_audit.audit.analyses.triage.proposals import Outcomes
from dr_audit.audit.analyses.triage.significance import region_log_p
from support import failures


def test_at_most_one_in_twenty_runs_without_a_cause_names_a_driver():
    named = [
        failures.simulate(scenario, seed).named() for scenario in failures.WITHOUT_CAUSE for seed in range(30)
    ]
    assert sum(map(bool, named)) <= 0.05 * len(named)


def test_a_planted_threshold_is_named_in_nineteen_of_twenty_runs():
    scenarios = failures.sharp_threshold, failures.noisy_threshold, failures.soft_threshold
    runs = [failures.simulate(scenario, seed) for scenario in scenarios for seed in range(14)]
    assert sum(run.causes == run.named() for run in runs) >= 0.95 * len(runs)


@pytest.mark.parametrize("scenario", failures.WITHOUT_CAUSE + failures.WITH_CAUSE)
def test_plenty_of_attempts_name_the_causes_and_nothing_else(scenario):
    run = failures.simulate(scenario, size=5000, parameters=10)
    assert run.named() == run.causes


def test_with_one_stratum_the_test_is_fishers():
    inside, failed = np.arange(40) < 12, np.isin(np.arange(40), [*range(9), 20, 30])
    expected = 2 * fisher_exact([[9, 3], [2, 26]], alternative="greater").pvalue
    outcomes = Outcomes(failed, np.zeros(40, int), np.ones(40, bool))
    assert np.exp([region_log_p(inside, outcomes), region_log_p(~inside, outcomes)]) == pytest.approx(
        expected
    )
