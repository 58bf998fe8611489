"""What a rule is: a function that yields findings, and a docstring that explains it to users."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, get_args

from dr_audit.audit.errors import AuditError
from dr_audit.audit.findings import Finding
from dr_audit.audit.text import suggestion

if TYPE_CHECKING:
    from dr_audit.audit.rules.context import Audit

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
    is_present: Callable[["Audit"], object]


Check = Callable[["Audit"], Iterable[Finding | NotChecked]]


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
        return check

    return register


@cache
def all_rules() -> dict[str, Rule]:
    """By name, in the order of the families."""
    package = importlib.import_module(str(__package__))
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    return {r.name: r for r in sorted(_RULES.values(), key=lambda r: (FAMILIES.index(r.family), r.name))}


def known_rule(name: str) -> Rule:
    """The rule that a user named."""
    found = all_rules().get(name.strip().lower().replace("_", "-"))
    if found is None:
        raise AuditError(
            f"there is no rule {name}{suggestion(name, all_rules())}; `dr-audit explain` lists them"
        )
    return found
