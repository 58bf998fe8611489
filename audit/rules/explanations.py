"""The rules' docstrings, as a document."""

from dr_audit.audit.foundation.document import Document
from dr_audit.audit.rules.rule import all_rules, known_rule
from dr_audit.schemas.base import Model


class Explanation(Model):
    rule: str
    """The rule's name."""
    family: str
    """The family of rules that it belongs to, such as `leakage`."""
    summary: str
    """What it looks for, in one line."""
    explanation: str
    """In Markdown: what it looks for, why that matters, and the remedy."""
    needs: list[str]
    """What it cannot run without: any of `split`, `provenance` and `video`."""
    statistical: bool
    """It is a statistical test, and takes a share of the false-alarm budget."""


class Explanations(Document):
    """What `explain` gives: what rules look for, why, and their remedies."""

    rules: list[Explanation]
    """The rule that was asked for, or all of them."""


def explain(rule: str | None = None) -> Explanations:
    """Say what a rule looks for, why that matters, and the remedy. Without a name, do so for every rule."""
    return Explanations(
        rules=[
            Explanation(
                rule=each.name,
                family=each.family,
                summary=each.summary,
                explanation=each.explanation,
                needs=list(each.needs),
                statistical=each.statistical,
            )
            for each in ([known_rule(rule)] if rule else all_rules().values())
        ]
    )
