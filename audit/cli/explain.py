import click

from dr_audit.audit.cli.options import complete_rule, examples, format_option, report
from dr_audit.audit.reports.rules_page import explanations, rules_markdown, rules_text
from dr_audit.audit.rules.rule import all_rules, known_rule


@click.command("explain", epilog=examples("explain", "explain provenance-missing"))
@click.argument("rule", required=False, shell_complete=complete_rule)
@format_option("markdown")
def command(rule: str | None, output_format: str) -> None:
    """Say what a rule looks for, why it matters, and the remedy."""
    rules = [known_rule(rule)] if rule else list(all_rules().values())
    if output_format == "markdown":
        click.echo(rules_markdown(rules))
    else:
        report(explanations(rules), output_format, rules_text(rules))
