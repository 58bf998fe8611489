import json

import click

from dr_audit.audit.analyses.diff.interface import latest_contract
from dr_audit.audit.cli.options import dataset_argument, examples, format_option, opened
from dr_audit.audit.foundation.text import printable
from dr_audit.schemas import FORMAT_VERSION


@click.command("contract", epilog=examples("contract datasets/demo > contract.json"))
@dataset_argument
@format_option()
def command(dataset: str, output_format: str) -> None:
    """Print, as JSON, what each number in the observations and actions means.

    This description is called a contract. It holds what the recording declared, and the frame rate, cameras
    and element names of meta/info.json. Edit it to match your robot, and compare the two with `diff`.
    Both formats print this JSON.
    """
    with opened(dataset) as data:
        contract, doubts = latest_contract(data.catalog)
    for doubt in doubts:
        click.echo(printable(doubt), err=True)
    fields = contract.model_dump(mode="json", exclude_defaults=True)
    click.echo(json.dumps({"format_version": FORMAT_VERSION} | fields, indent=2))
