"""What a rule is: a function that yields findings, and a docstring that explains it to users."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import suggestion
from dr_audit.audit.rules.context import STATISTICAL_RULES, Audit, load_rules

Family = Literal["leakage", "provenance", "randomization", "integrity", "observations"]
FAMILIES: tuple[Family, ...] = get_args(Family)

# `split`: two sides. `provenance`: a readable run. `video`: not --quick.
Need = Literal["split", "provenance", "video"]


@dataclass(frozen=True)
class NotChecked:
    """Yield this for whatever a rule could not judge."""

    reason: str


class Unverifiable(NotChecked):
    """What the user claimed cannot be tested on this dataset, so `check` cannot pass."""


@dataclass(frozen=True)
class Subject:
    """What a rule is about. Where that is absent, the rule does not apply: it neither runs nor passes."""

    lacking: str
    """Such as `no depth camera`."""
    is_present: Callable[[Audit], object]


Check = Callable[[Audit], Iterable[Finding | NotChecked]]


@dataclass(frozen=True)
class Rule:
    name: str
    family: Family
    check: Check
    needs: tuple[Need, ...]
    about: tuple[Subject, ...]
    caused_by: tuple[str, ...]
    statistical: bool
    follows_split: bool

    @property
    def explanation(self) -> str:
        """Markdown: a line on what it looks for, then why that matters, then the remedy."""
        return inspect.getdoc(self.check) or ""

    @property
    def summary(self) -> str:
        return " ".join(self.explanation.split("\n\n")[0].split())


_RULES: dict[str, Rule] = {}


def rule(
    family: Family,
    *,
    needs: tuple[Need, ...] = (),
    about: Subject | tuple[Subject, ...] = (),
    caused_by: tuple[str, ...] = (),
    statistical: bool = False,
    follows_split: bool = False,
) -> Callable[[Check], Check]:
    """Register a function as the rule of the same name, with hyphens for underscores.

    `caused_by` names rules whose findings explain this one's: a finding is dropped if theirs already
    cover its episodes and attempts. A `statistical` rule takes a share of the false-alarm budget.
    One that `follows_split` reads the split if there is one, although it needs none.
    """

    def register(check: Check) -> Check:
        name = check.__name__.replace("_", "-")
        if name in _RULES:
            raise ValueError(f"there are two rules named {name}")
        subjects = about if isinstance(about, tuple) else (about,)
        _RULES[name] = Rule(
            name, family, check, needs, subjects, caused_by, statistical, follows_split or "split" in needs
        )
        if statistical:
            STATISTICAL_RULES.add(name)
        return check

    return register


@cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order of the families."""
    load_rules()
    for each in _RULES.values():
        for cause in set(each.caused_by) - _RULES.keys():
            raise AuditError(f"the rule {each.name} is caused by {cause}, but there is no such rule")
    return {r.name: r for r in sorted(_RULES.values(), key=lambda r: (FAMILIES.index(r.family), r.name))}


def known_rule(name: str) -> Rule:
    """The rule that a user named."""
    found = all_rules().get(name.strip().lower().replace("_", "-"))
    if found is None:
        raise AuditError(
            f"there is no rule {name}{suggestion(name, all_rules())}; `dr-audit explain` lists them"
        )
    return found
