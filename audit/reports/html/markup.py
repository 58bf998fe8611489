"""Elements are built as a tree and serialized by the library, so a dataset's text can only ever be text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from dr_audit.audit.foundation.text import printable

Content = Element | str | None | Iterable["Content"]


def tag(name: str, /, *content: Content, **attributes: str | float) -> Element:
    """`p.note` is a `p` of the class `note`. In an attribute's name, `_` stands for `-`."""
    name, *classes = name.split(".")
    element = Element(name, {"class": " ".join(classes).strip()} if any(classes) else {})
    for key, value in attributes.items():
        element.set(key.replace("_", "-"), printable(value) if isinstance(value, str) else f"{value:.5g}")
    _fill(element, content)
    return element


def prose(text: str) -> list[Content]:
    """Text with `code` in it."""
    parts = text.split("`")
    return (
        [tag("code", part) if place % 2 else part for place, part in enumerate(parts)]
        if len(parts) % 2
        else [text]
    )


def section(title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), content)


def bullets(items: Iterable[Content]) -> Element | None:
    listed = [tag("li", item) for item in items]
    return tag("ul", listed) if listed else None


def definitions(rows: Iterable[tuple[str, Content]]) -> Element:
    return tag("dl", ([tag("dt", name), tag("dd", value)] for name, value in rows))


def figure(caption: Content, *content: Content) -> Element:
    return tag("figure.card", tag("figcaption", caption), content)


def table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("thead", tag("tr", (tag("th", name) for name in header))), tag("tbody", body))


def _fill(element: Element, content: Content) -> None:
    if isinstance(content, Element):
        element.append(content)
    elif isinstance(content, str) and len(element):
        element[-1].tail = (element[-1].tail or "") + printable(content)
    elif isinstance(content, str):
        element.text = (element.text or "") + printable(content)
    elif content is not None:
        for part in content:
            _fill(element, part)
