"""The sample datasets that come with the package."""

import filecmp
import os
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from dr_audit.audit.api.arguments import Place, refusing
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.dataset.info import INFO_PATH

SAMPLES = Path(str(files("dr_audit.samples")))


@refusing()
def copy_samples(folder: Place) -> list[Path]:
    """Write every sample dataset into a folder, and return their paths. Nothing is overwritten."""
    folder = Path(os.path.expanduser(folder))  # noqa: PTH111 (pathlib raises on a folder named "~x")
    copies = {
        folder / info.parent.parent.name: info.parent.parent
        for info in sorted(SAMPLES.glob(f"*/{INFO_PATH}"))
    }
    for target, sample in copies.items():
        if not os.path.lexists(target):
            try:
                _copy(sample, target)
            except OSError as error:
                raise AuditError(f"cannot write {target}: {error.strerror}") from error
    if in_the_way := [str(target) for target, sample in copies.items() if not _holds(target, sample)]:
        raise AuditError(f"left as it is, since it is not the sample: {', '.join(in_the_way)}")
    return list(copies)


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
