"""The false-alarm budget, in short. benchmarks/false_alarms.py measures it in full."""

import numpy as np
import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.context import FALSE_ALARM_BUDGET, STATISTICAL_RULES
from dr_audit.audit.rules.randomization import statistics
from dr_audit.audit.rules.verdict import run_rules
from support.audits import rules_where
from support.draws import healthy_runs, write_draws

TESTS = {
    "uniformity": lambda values: statistics.uniformity(np.sort(values)),
    "trend": lambda values: statistics.trend(statistics.ranks(values)),
    "trend with ties": lambda values: statistics.trend(statistics.ranks(values.round())),
    "smoothness": lambda values: statistics.smoothness(statistics.ranks(values)),
    "binomial": lambda values: statistics.binomial(int((values < 0.05).sum()), len(values), 0.05),
}


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("size", [4, 12, 100])
def test_a_p_value_is_small_no_more_often_than_it_says(name, size):
    p_values = np.array([TESTS[name](values) for values in np.random.default_rng(size).random((2000, size))])
    # 10 are expected at most, and an exact test gives over 20 once in 600 times.
    assert (p_values <= 0.005).sum() <= 20


def test_the_statistical_rules_share_one_budget(l11):
    sharing = sum(STATISTICAL_RULES[name] for name, rule in all_rules().items() if rule.statistical)
    assert Audit(open_catalog(l11)).alpha * sharing == pytest.approx(FALSE_ALARM_BUDGET)


@pytest.mark.parametrize("size", [4, 9, 30, 300, 20_000])
def test_healthy_samplers_of_every_kind_are_clean(tmp_path, size):
    rules = rules_where(lambda rule: rule.family == "randomization")
    for name, sampler in healthy_runs(np.random.default_rng(size), size).items():
        parameters, columns = sampler()
        results = run_rules(Audit(open_catalog(write_draws(tmp_path, parameters, **columns))), rules)
        assert not [
            r
            for each in results.values()
            for r in each
            if isinstance(r, Finding) or getattr(r, "blocking", False)
        ], name
