"""Finding the episodes that hold the same content, whatever was done to a copy and whatever it claims."""

from dr_audit.audit.analyses.copies.search import Content, Copy, content_of
from dr_audit.audit.analyses.copies.tracks import Ref

__all__ = ["Content", "Copy", "Ref", "content_of"]
