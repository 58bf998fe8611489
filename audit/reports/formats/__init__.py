"""The formats of a verdict. Each is a module here with `render(verdict) -> Output`, and is loaded on use."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

from dr_audit.audit.api.arguments import refusing
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.reports.console import Output, written
from dr_audit.audit.reports.verdict import Verdict, verdict_of
from dr_audit.audit.rules.verdict import CheckReport

if TYPE_CHECKING:
    from dr_audit.audit.analyses.evaluation import EvalReport


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def output(name: str, verdict: Verdict) -> Output:
    if name not in names():
        raise AuditError(f"there is no format {name}; there are {', '.join(names())}")
    rendered: Output = importlib.import_module(f"{__name__}.{name}").render(verdict)
    return rendered


@refusing()
def render(result: CheckReport | EvalReport, format: str = "text", data: AuditedDataset | None = None) -> str:
    """What `--format FORMAT` prints for a result of `check` or `eval`, such as `junit`, `markdown` or `html`.

    The plots and pictures of the `html` page come from the dataset. To have them, give `data`, opened with
    the split that was checked. Without it, the page has the verdict, the findings and what was not checked.
    """
    if isinstance(result, CheckReport):
        return written(output(format, verdict_of(result, data)))
    from dr_audit.audit.analyses.evaluation import EvalReport
    from dr_audit.audit.reports.evaluation import eval_verdict

    if not isinstance(result, EvalReport):
        raise AuditError(
            f"only the result of check or eval has these formats, and this is a {type(result).__name__}"
        )
    return written(output(format, eval_verdict(result)))
