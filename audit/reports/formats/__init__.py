"""The formats of a verdict. Each is a module here with `render(verdict) -> Output`, and is loaded on use."""

import importlib
import pkgutil

from dr_audit.audit.api.arguments import refusing
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.reports.console import Output, written
from dr_audit.audit.reports.verdict import Verdict, verdict_of
from dr_audit.audit.rules.verdict import CheckReport


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def output(name: str, verdict: Verdict) -> Output:
    if name not in names():
        raise AuditError(f"there is no format {name}; there are {', '.join(names())}")
    rendered: Output = importlib.import_module(f"{__name__}.{name}").render(verdict)
    return rendered


@refusing()
def render(result: CheckReport, format: str = "text", data: AuditedDataset | None = None) -> str:
    """What `check --format FORMAT` prints for a result, such as `junit`, `markdown` or `html`.

    The plots and pictures of the `html` page come from the dataset. To have them, give `data`, opened with
    the split that was checked. Without it, the page has the verdict, the findings and what was not checked.
    """
    if not isinstance(result, CheckReport):
        raise AuditError(f"only the result of check has these formats, and this is a {type(result).__name__}")
    return written(output(format, verdict_of(result, data)))
