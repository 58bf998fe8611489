"""What an interactive reader asks of a catalog: lists, pages, histograms, thumbnails. No user interface."""

from dr_audit.audit.browse.browser import Browser
from dr_audit.audit.browse.listing import Listing, Query, Scope
from dr_audit.audit.browse.playable import Playable

__all__ = ["Browser", "Listing", "Playable", "Query", "Scope"]
