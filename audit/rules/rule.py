"""What a rule is: a function that yields findings, and a docstring that explains it to users."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar, cast, get_args

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import suggestion
from dr_audit.audit.rules.context import STATISTICAL_RULES, Audit, load_rules
from dr_audit.audit.rules.findings import completed

Family = Literal["leakage", "provenance", "randomization", "integrity", "observations"]
FAMILIES: tuple[Family, ...] = get_args(Family)

# `split`: two sides. `provenance`: a readable run. `video`: not --quick.
Need = Literal["split", "provenance", "video"]


@dataclass(frozen=True)
class NotChecked:
    """Yield this for whatever a rule could not judge."""

    reason: str
    """What could not be judged, or why."""


class Unverifiable(NotChecked):
    """What the user claimed cannot be tested on this dataset, so `check` cannot pass."""


@dataclass(frozen=True)
class Subject:
    """What a rule is about. Where that is absent, the rule does not apply: it neither runs nor passes."""

    lacking: str
    """Such as `no depth camera`."""
    is_present: Callable[[Audit], object]
    """Gives a true value if the dataset has it."""


Results = Iterable[Finding | NotChecked]
Check = Callable[[Audit], Results]
Diagnosis = Callable[[Audit, str], Results]
"""One analysis that tells several faults apart. Given a rule's name, it gives that rule's results."""
Function = TypeVar("Function", bound=Check | Callable[[], None])


@dataclass(frozen=True)
class Rule:
    name: str
    family: Family
    check: Check
    explanation: str
    """Markdown: a line on what it looks for, then why that matters, then the remedy."""
    needs: tuple[Need, ...]
    about: tuple[Subject, ...]
    caused_by: tuple[str, ...]
    statistical: bool
    follows_split: bool

    @property
    def summary(self) -> str:
        return " ".join(self.explanation.split("\n\n")[0].split())

    @property
    def remedy(self) -> str:
        text = " ".join(self.explanation.partition("Remedy:")[2].split())
        return text[:1].upper() + text[1:]

    def run(self, audit: Audit) -> Results:
        for result in self.check(audit):
            if isinstance(result, Finding):
                yield completed(result, self.name, self.remedy, audit.catalog)
            else:
                yield result


_RULES: dict[str, Rule] = {}


def rule(
    family: Family,
    *,
    needs: tuple[Need, ...] = (),
    about: Subject | tuple[Subject, ...] = (),
    caused_by: tuple[str, ...] = (),
    statistical: bool = False,
    shares: int = 1,
    follows_split: bool = False,
    diagnosis: Diagnosis | None = None,
) -> Callable[[Function], Function]:
    """Register a function as the rule of the same name, with hyphens for underscores.

    `caused_by` names rules whose findings explain this one's: a finding is dropped if theirs already
    cover its episodes and attempts. A `statistical` rule takes `shares` of the false-alarm budget.
    One that `follows_split` reads the split if there is one, although it needs none.
    A rule that is one outcome of a `diagnosis` needs no code: its function holds only its docstring.
    """

    def register(function: Function) -> Function:
        name = function.__name__.replace("_", "-")
        if name in _RULES:
            raise ValueError(f"there are two rules named {name}")
        subjects = about if isinstance(about, tuple) else (about,)
        check = (lambda audit: diagnosis(audit, name)) if diagnosis else cast(Check, function)
        text, reads_split = inspect.getdoc(function) or "", follows_split or "split" in needs
        _RULES[name] = Rule(name, family, check, text, needs, subjects, caused_by, statistical, reads_split)
        if statistical:
            STATISTICAL_RULES[name] = shares
        return function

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
