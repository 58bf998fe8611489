"""Keeping other writers out of a dataset while a command changes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dr_audit.audit.foundation.errors import AuditError


@contextmanager
def sole_writer(root: Path) -> Iterator[None]:
    from dr_audit.schemas.locks import AlreadyRecordingError, sole_recorder  # reading never needs its library

    try:
        with sole_recorder(root):
            yield
    except AlreadyRecordingError as error:
        raise AuditError(f"a recorder, a relink or a repair is writing to {root}") from error
