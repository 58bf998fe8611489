import filecmp
import os
import shlex
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import click

from dr_audit.audit.cli.inspect import inspect
from dr_audit.audit.cli.options import FOLDER, examples, format_option
from dr_audit.audit.dataset.info import INFO_PATH
from dr_audit.audit.errors import AuditError
from dr_audit.audit.splits import SplitOptions
from dr_audit.audit.text import printable

SAMPLES = Path(str(files("dr_audit.samples")))


@click.command("demo", epilog=examples("demo", "demo --copy-to datasets"))
@click.option(
    "--copy-to",
    type=FOLDER,
    metavar="DIR",
    help="Write every sample dataset into DIR instead. Overwrites nothing.",
)
@format_option()
def command(copy_to: Path | None, output_format: str) -> None:
    """Open the packaged sample dataset, or write the samples out."""
    if copy_to is None:
        inspect(SAMPLES / "demo", SplitOptions(), output_format, has_settings=False)
        return
    samples = sorted(info.parent.parent for info in SAMPLES.glob(f"*/{INFO_PATH}"))
    folder = Path(os.path.expanduser(copy_to))  # noqa: PTH111 (pathlib raises on a folder named "~x")
    in_the_way = []
    for sample in samples:
        target = folder / sample.name
        if not os.path.lexists(target):
            _copy(sample, target)
        elif not _holds(target, sample):
            in_the_way.append(str(target))
            continue
        click.echo(printable(str(target)))
    if in_the_way:
        raise AuditError(f"left as it is, since it is not the sample: {', '.join(in_the_way)}")
    click.echo(printable(f"Next: dr-audit inspect {shlex.quote(str(folder / 'l11_banana_dr'))}"), err=True)


def _contents(sample: Path) -> list[Path]:
    return [path.relative_to(sample) for path in sample.rglob("*") if path.is_file()]


def _holds(target: Path, sample: Path) -> bool:
    names = _contents(sample)
    return len(filecmp.cmpfiles(sample, target, names, shallow=False)[0]) == len(names)


def _copy(sample: Path, target: Path) -> None:
    """Whole or not at all, and writable even if the installation is not."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".dr-audit-", dir=target.parent) as staging:
        for name in _contents(sample):
            copy = Path(staging, sample.name, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(sample / name, copy)
        Path(staging, sample.name).rename(target)
