import click

from dr_audit.audit.cli.options import complete_rule, examples, format_option, report
from dr_audit.audit.reports.rules_page import rules_markdown, rules_text
from dr_audit.audit.rules.explanations import explain


@click.command("explain", epilog=examples("explain", "explain provenance-missing"))
@click.argument("rule", required=False, shell_complete=complete_rule)
@format_option("markdown")
def command(rule: str | None, output_format: str) -> None:
    """Say what one of check's rules looks for, why it matters, and what to do.

    Without RULE, it lists all the rules.
    """
    result = explain(rule)
    if output_format == "markdown":
        click.echo(rules_markdown(result.rules))
    else:
        report(result, output_format, rules_text(result.rules))
