"""A report as one HTML page that needs no other file. All text is escaped."""

import io
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    """A row's first cell is left out where it repeats the one above."""


class Plot(NamedTuple):
    caption: str
    figure: Figure


class Section(NamedTuple):
    title: str
    finding: str
    """What the numbers show, for the summary too. Empty in a section that has none."""
    parts: Sequence[str | Table | Plot]


class Page(NamedTuple):
    title: str
    introduction: str
    sections: Sequence[Section]


def render(page: Page) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["svg"] = _svg
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(page=page, version=version("axoncore"))


def _svg(figure: Figure) -> str:
    # With a salt, the ids follow from the content, and so the same numbers give the same page.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "axoncore"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file := io.StringIO(), format="svg", metadata=metadata)
    return "<svg" + file.getvalue().partition("<svg")[2]
