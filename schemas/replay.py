"""The contract between `dr-audit replay` and a collector that can rerun its own attempts.

A package offers a replayer under the entry-point group `dr_audit.replayers`. The entry's name is the
`collector` of the runs that it can replay, and its value is a callable without arguments, usually a class,
that returns a `Replayer`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from dr_audit.schemas.records import Attempt, Draw, Parameter, Run

ENTRY_POINT_GROUP = "dr_audit.replayers"


class ReplayError(Exception):
    """The attempt cannot be rerun. The message is one line for the user."""


class Replayer(Protocol):
    def replay(
        self,
        run: Run,
        parameters: Sequence[Parameter],
        attempt: Attempt,
        draws: Sequence[Draw],
        overrides: Mapping[str, float | str],
        output: Path,
    ) -> None:
        """Rerun `attempt`, and record it as a dataset of one run and one attempt in the new folder `output`.

        `overrides` replace draws, by parameter name and in the terms of `Draw.value`: under `scale`, 1 is
        the nominal. A success leaves episode 0; a failure leaves clips and a trace. Nothing is printed.
        The built scene is kept for the next call. Raises ReplayError.
        """

    def close(self) -> None:
        """Release the scene."""
