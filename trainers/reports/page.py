"""Renders a report as one HTML file that needs no network. Every value is escaped."""

import base64
import io
from pathlib import Path

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from gateway_plugin.fileio.atomic import write_atomically


def write_page(path: Path, template: Path, **values: object) -> None:
    """Render `template`, which extends `base.html`, to `path`.

    In a template, `{{ figure | image("what it shows") }}` embeds a matplotlib figure, and a table
    of class `sortable` sorts by a click on its header.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image"] = _image
    write_atomically(path, environment.get_template(template.name).render(**values).encode())


def _image(figure: Figure, description: str) -> Markup:
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", bbox_inches="tight", metadata={"Date": None})
    data = base64.b64encode(drawing.getvalue()).decode()
    return Markup('<img alt="{}" src="data:image/svg+xml;base64,{}">').format(description, data)
