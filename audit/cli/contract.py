import json

import click

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.cli.options import dataset_argument, examples
from dr_audit.audit.contracts import declared_contracts
from dr_audit.audit.diff.interface import as_contract, dataset_interface
from dr_audit.audit.text import printable
from dr_audit.schemas import FORMAT_VERSION


@click.command("contract", epilog=examples("contract datasets/demo > contract.json"))
@dataset_argument
def command(dataset: str) -> None:
    """Print a dataset's observation contract as JSON, for `diff` to hold it to.

    It has what the recording declared, and the rate, cameras and element names of meta/info.json.
    """
    catalog = open_catalog(dataset)
    declared = declared_contracts(catalog)
    if len(declared) > 1:
        click.echo(f"the runs declare {len(declared)} different contracts; this is the latest", err=True)
    shapes = {key: feature.shape for key, feature in catalog.dataset.info.features.items()}
    for misfit in declared[-1].misfits(shapes).values() if declared and shapes else ():
        click.echo(f"the declared contract does not fit: {printable(misfit)}", err=True)
    contract = as_contract(dataset_interface(catalog.dataset, declared[-1] if declared else None))
    fields = contract.model_dump(mode="json", exclude_defaults=True)
    click.echo(json.dumps({"format_version": FORMAT_VERSION} | fields, indent=2))
