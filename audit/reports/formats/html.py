"""One self-contained page: no scripts, and nothing fetched."""

from dr_audit.audit.analyses.evaluation import EvalReport
from dr_audit.audit.analyses.evaluation.success_map import leading_map
from dr_audit.audit.foundation.markup import environment
from dr_audit.audit.reports import evaluation as words
from dr_audit.audit.reports import page
from dr_audit.audit.reports.verdict import Verdict
from dr_audit.audit.rules.verdict import CheckReport


def render(verdict: Verdict) -> str:
    templates = environment(page.__name__, **page.HELPERS)
    if verdict.data and isinstance(verdict.document, CheckReport):
        text = templates.get_template("check.html").render(
            page.evidence(verdict.data, verdict.document), verdict=verdict
        )
    elif isinstance(verdict.document, EvalReport):
        text = templates.get_template("eval.html").render(
            report=verdict.document,
            map=verdict.evaluation and leading_map(verdict.evaluation),
            words=words,
            verdict=verdict,
        )
    else:
        text = templates.get_template("verdict.html").render(verdict=verdict)
    return text.encode("ascii", "xmlcharrefreplace").decode()  # which survives any shell's redirection
