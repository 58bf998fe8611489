"""What every provenance model shares."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

FORMAT_VERSION = 1

Seed = Annotated[int, Field(ge=0, lt=2**64), "uint64"]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Model(BaseModel):
    """Immutable, strict about unknown fields, and documented by its attribute docstrings."""

    # Deferred: most commands never validate most models, and start-up time matters.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
