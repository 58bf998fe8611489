"""What an interactive reader asks of a catalog: lists, pages, histograms, thumbnails. No user interface."""

from dr_audit.audit.browse.browser import Browser
from dr_audit.audit.browse.listing import Listing, Query, Scope
from dr_audit.audit.browse.take import Take

__all__ = ["Browser", "Listing", "Query", "Scope", "Take"]
