"""The `dr-audit` command. Each subcommand is the `command` of the module with its name, loaded on use."""

import atexit
import gc
import importlib
import io
import json
import keyword
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NoReturn

import click

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.text import first_line, printable, suggestion

DEBUG_VARIABLE = "DR_AUDIT_DEBUG"

SECTIONS = {
    "Look at a dataset": ["inspect", "demo", "show", "sql", "import"],
    "Audit it": ["check", "diff", "contract", "split", "explain", "edit", "relink", "repair"],
    "Understand failures": ["triage", "coverage", "replay", "eval", "plan"],
    "Record in Genesis": ["record", "preview"],
}


@contextmanager
def _importing() -> Iterator[None]:
    """Around the first import of the libraries, which read their settings then."""
    if "numpy" in sys.modules:
        yield
        return
    # Our own threads fill the cores, and NumPy's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to what each thread has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # What imports make lives to the end, and searching it for cycles would be a fifth of a short run.
    gc.disable()
    # A library may abort if Ctrl-C reaches it while it loads, and nothing is yet to be cleaned up.
    if stoppable := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    yield
    if stoppable:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    atexit.register(gc.freeze)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name + "_" * keyword.iskeyword(cmd_name)
        with _importing():
            command: click.Command = importlib.import_module(f"{__name__}.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(printable(f"there is no command {args[0]}{suggestion(args[0], names)}"))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl([(name, c.get_short_help_str(80)) for name, c in commands.items() if c])

    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--format=json" in ctx.args or ("--format", "json") in pairwise(ctx.args)

        def refuse(message: str) -> NoReturn:
            if as_json:
                click.echo(json.dumps({"error": message}))
            sys.exit(2)

        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the work may be unfinished, so this ends as SIGPIPE would, never as a pass
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (AuditError, UnreadableError, OSError) as error:
            click.echo(f"dr-audit: {printable(str(error))}", err=True)
            refuse(str(error))
        except click.ClickException as error:
            error.show()
            refuse(error.format_message())
        except (click.Abort, click.exceptions.Exit):
            raise
        # Left to click or Python, these two would exit with 1, which means "findings".
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            if os.environ.get(DEBUG_VARIABLE):
                raise
            what = f"a bug in dr-audit, {type(error).__name__}: {first_line(error)}"
            click.echo(f"dr-audit: {printable(what)} (set {DEBUG_VARIABLE}=1 for the traceback)", err=True)
            refuse(what)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="dr-audit")
def main() -> None:
    """Browse and check LeRobot datasets that were collected in a randomized simulator.

    An attempt is one try at the task, and its draws are the random values that it was given. Successful
    attempts become episodes. The record of all attempts is the dataset's provenance.

    DATASET is a folder, or a repo id in the local LeRobot cache. To try a sample, run `dr-audit demo`.

    The exit status is 0 for a pass, 1 if a problem was found, and 2 if the job could not be done.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get(DEBUG_VARIABLE):
        logging.basicConfig()
        logging.getLogger("dr_audit").setLevel(logging.DEBUG)
