"""The whole document, for programs."""

from dr_audit.audit.reports.console import json_text
from dr_audit.audit.reports.verdict import Verdict


def render(verdict: Verdict) -> str:
    return json_text(verdict.document)
