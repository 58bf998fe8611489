"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click
from rich.console import RenderableType

from dr_audit.audit.analyses.splits import CLAIMS, SplitOptions
from dr_audit.audit.analyses.splits.options import OPTION_NAMES
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.text import printable
from dr_audit.audit.reports.console import json_text, write
from dr_audit.audit.reports.progress import ProgressBar
from dr_audit.audit.rules import all_rules

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
INDEX = click.IntRange(min=0)

# A plain string, since it may be a repo id; the type is for shell completion.
dataset_argument: Decorator = click.argument("dataset", type=click.Path(readable=False))

claim_option: Decorator = click.option(
    "--claim",
    type=click.Choice(CLAIMS),
    help="What the eval episodes test: new episodes like the training ones (in-distribution), scenes that "
    "training never had (held-out), or values beyond its ranges (ood). "
    "Default: held-out if appearance was randomized, else in-distribution.",
)
group_option: Decorator = click.option(
    "--group",
    metavar="NAME",
    help="For held-out, the kind of group or the column that the sides must not share. Default: appearance.",
)
hold_out_option: Decorator = click.option(
    "--hold-out",
    metavar="SQL",
    help='Hold out a range of values instead of a group, such as "friction_ratio > 1.15".',
)

_SPLIT_OPTIONS: list[Decorator] = [
    click.option("--train", metavar="LIST", help="The training episodes, such as 0:20,31 or 0-19,31."),
    click.option(
        "--eval", metavar="LIST", help="The evaluation episodes. If you name one side, the other is the rest."
    ),
    click.option("--split", type=FILE, help="A JSON file that names both sides, as `split` writes it."),
    click.option(
        "--eval-split",
        type=float,
        metavar="F",
        help="Evaluate on what lerobot-train --dataset.eval_split=F holds out.",
    ),
    click.option("--train-config", type=FILE, help="Take the sides from a training run's train_config.json."),
    click.option(
        "--trained-as",
        metavar="REPO_ID",
        help="What that training run called DATASET, if it has moved or been renamed.",
    ),
    click.option(
        "--eval-dataset",
        type=click.Path(),
        metavar="DIR",
        help="Train on all of DATASET, and evaluate on the dataset in DIR.",
    ),
    click.option(
        "--eval-seeds",
        metavar="LIST",
        help="The seeds with which you roll out the policy, such as 1000:1050.",
    ),
    claim_option,
    group_option,
    hold_out_option,
]


def split_options(function: Command) -> Command:
    """Add the SPLIT options, and pass them on as one argument, `split_options`."""

    @wraps(function)
    def gathered(**arguments: Any) -> Any:
        options = SplitOptions(**{name: arguments.pop(name) for name in OPTION_NAMES})
        return function(split_options=options, **arguments)

    command: Command = gathered
    for option in reversed(_SPLIT_OPTIONS):
        command = option(command)
    return command


@contextmanager
def opened(
    dataset: str, flags: SplitOptions | None = None, config: Path | None = None, *, slow: bool = False
) -> Iterator[AuditedDataset]:
    """With a progress bar for as long as the block lasts."""
    with ProgressBar(at_once=slow) as progress:
        yield AuditedDataset(dataset, flags or SplitOptions(), config or True, progress)


def wrote(path: Path | None) -> None:
    if path:
        click.echo(f"wrote {printable(str(path))}", err=True)


def format_option(*others: str) -> Decorator:
    choices = click.Choice(list(dict.fromkeys(["text", "json", *others])))
    return click.option(
        "--format",
        "output_format",
        type=choices,
        default="text",
        show_default=True,
        help="How to write the result.",
    )


def parse_roles(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role, equals, column in (pair.partition("=") for pair in pairs):
        if not equals or role in roles:
            raise click.BadParameter(f"give {role} once, as ROLE=COLUMN")
        roles[role] = column
    return roles


def complete_rule(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in all_rules() if name.startswith(start)]


def examples(*commands: str) -> str:
    """An epilog for `--help`."""
    return "\b\nExamples:\n" + "\n".join(f"  dr-audit {command}" for command in commands)


def report(document: Document, output_format: str, text: Iterable[RenderableType]) -> None:
    """Print a result as JSON or as text."""
    write(json_text(document) if output_format == "json" else text)


rollout_seed_option: Decorator = click.option(
    "--seed", type=INDEX, metavar="N", help="The --seed of lerobot-eval, for logs that do not record it."
)
rollout_roles_option: Decorator = click.option(
    "--map",
    "roles",
    metavar="ROLE=COLUMN",
    multiple=True,
    callback=parse_roles,
    help="The column of a table that has a role, such as outcome, case, policy or results. Repeatable.",
)
