"""What `record` and `preview` share: the course's flag syntax, and a quiet terminal that shows progress."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click
from click.core import ParameterSource

from dr_audit.audit.foundation.errors import AuditError

verbose_option = click.option(
    "--verbose", is_flag=True, help="Show the logs of Genesis, LeRobot and the encoders."
)
cpu_option = click.option("--cpu", is_flag=True, help="Simulate on the CPU even if there is a GPU.")


class SpacedListsCommand(click.Command):
    """Lets an option with `multiple` take its values in a row, `--pick A B`, as argparse does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {name for param in self.params if param.multiple for name in param.opts}
        spread: list[str] = []
        current = None
        for argument in args:
            if argument.startswith("-") and not argument[1:].isdigit():
                current = argument.partition("=")[0]
            elif current in lists and spread[-1] != current:
                spread.append(current)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}


@contextmanager
def collector_errors() -> Iterator[None]:
    from dr_audit.recorder import AlreadyRecordingError, NeedsRepairError, PlanError
    from dr_audit.recorder.genesis.settings import CollectorError

    try:
        yield
    except (CollectorError, AlreadyRecordingError, NeedsRepairError, PlanError) as error:
        raise AuditError(str(error)) from error


@contextmanager
def simulator_terminal(activity: str, verbose: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function that prints a line of progress, which is all that reaches the terminal."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    from dr_audit.recorder.genesis.libraries import silenced

    with ExitStack() as stack:
        console = Console(file=stack.enter_context(os.fdopen(os.dup(2), "w")), highlight=False, markup=False)
        if not verbose:
            stack.enter_context(silenced())
        if console.is_terminal and not verbose:
            columns = SpinnerColumn(), activity, TimeElapsedColumn()
            spinner = Progress(
                *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            stack.enter_context(spinner).add_task(activity, total=None)
        yield lambda line: console.print(line, soft_wrap=True)
