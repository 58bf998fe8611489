"""HTML from Jinja templates. Whatever a template prints is escaped, so a dataset's text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dr_audit.audit.foundation.text import count, named, percent, printable


def environment(package: str, **helpers: object) -> Environment:
    """For the package's `templates` folder. Every template there can use the `helpers`."""
    made = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        finalize=_printed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(count=count, named=named, percent=percent, **helpers)
    made.filters["commas"] = "{:,}".format
    return made


def _printed(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return f"{value:.5g}" if isinstance(value, float) else printable(str(value))
