"""One self-contained page: no scripts, and nothing fetched."""

from dr_audit.audit.foundation.markup import environment
from dr_audit.audit.reports import page
from dr_audit.audit.reports.verdict import Verdict
from dr_audit.audit.rules.verdict import CheckReport


def render(verdict: Verdict) -> str:
    templates = environment(page.__name__, **page.HELPERS)
    if verdict.data and isinstance(verdict.document, CheckReport):
        text = templates.get_template("check.html").render(
            page.evidence(verdict.data, verdict.document), verdict=verdict
        )
    else:
        text = templates.get_template("verdict.html").render(verdict=verdict)
    return text.encode("ascii", "xmlcharrefreplace").decode()  # which survives any shell's redirection
