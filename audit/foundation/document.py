"""What a command gives back."""

from typing import Literal

from dr_audit.schemas.base import Model


class Document(Model):
    """The base of every JSON document that a command prints."""

    format_version: Literal[1] = 1
