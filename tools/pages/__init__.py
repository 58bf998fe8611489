"""The parts of the manual that are generated from the code."""

from dr_audit import audit
from dr_audit.audit.reports.rules_page import rules_markdown
from pages import api, commands, json_schemas, provenance, rule_rates


def generated() -> dict[str, str]:
    """The text of each file, by its path within docs/reference."""
    rules = audit.explain().rules
    return {
        "api.md": api.markdown(),
        "commands.md": commands.markdown(),
        "provenance-format.md": provenance.markdown(),
        "rules.md": f"{rules_markdown(rules)}\n\n{rule_rates.rates_table(rules)}\n",
        **{f"schemas/{name}.json": text for name, text in json_schemas.files().items()},
    }
