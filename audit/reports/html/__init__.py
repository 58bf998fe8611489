"""The report of `check` as one self-contained page: no scripts, and nothing fetched."""

from dr_audit.audit.reports.html.page import check_page

__all__ = ["check_page"]
