"""Sections as one HTML file that needs nothing from outside."""

from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from svyblend.report.blocks import Section, Verdict

ENVIRONMENT = Environment(
    loader=PackageLoader("svyblend.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(
    kind: str,
    title: str,
    subtitle: str,
    sections: Iterable[Section | None],
    verdict: Verdict | None = None,
    *,
    template: str = "base.html",
    **context: Any,
) -> str:
    """`kind` is the small line above the title. A section that is None is left out."""
    return ENVIRONMENT.get_template(template).render(
        kind=kind,
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section],
        verdict=verdict,
        **context,
    )
