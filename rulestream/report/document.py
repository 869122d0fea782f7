"""The page's files and a model's figures, joined into one document that may ask nothing of any other site."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from time import time
from typing import Any

import orjson

from rulestream.errors import RulestreamError, UsageError, with_flags
from rulestream.report.parts import ASSETS, SEARCHED, Content, Figures
from rulestream.stream.values.times import format_time

PLOT_HEIGHT = 620


@dataclass(frozen=True, repr=False)
class Plot:
    """A page of charts, which shows itself in a notebook. Like the report, it needs no network."""

    html: str

    def save(self, path: str | PathLike[str]) -> None:
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise UsageError("a plot is saved as a page, so its name must end in .html; its camera button saves a PNG")
        Path(path).write_text(self.html, "utf-8")

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {PLOT_HEIGHT}px; border: 0"
        return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def plot(title: str, figures: Figures) -> Plot:
    return Plot(_document(figures, model=title))


def with_status(figures: Figures, name: str, status: Mapping[str, Any], publication: object) -> Figures:
    # Only these fields: the others, such as the paths of the sources, are not for whoever is sent the page.
    about = {field: status[field] for field in ("window_records", "window", "min_count", "rejected", "pending")}
    about |= {"model": name.encode(errors="replace").decode(), "written": format_time(round(time()) * 1000)}
    about["publication"] = sha256(repr(publication).encode()).hexdigest()
    return figures._replace(content=about | figures.content)


def offline_page(figures: Figures, options: Mapping[str, Any], path: Path) -> str:
    """A page that holds the first rows of each table."""
    tables = {name: _or_why_not(table, path) for name, table in figures.tables.items()}
    chosen = ", ".join(f"{with_flags(f'`{name}`')} {_worded(value)}".strip() for name, value in options.items())
    return _document(figures, tables=tables, options=chosen)


def served_page(figures: Figures) -> str:
    """A page that asks the server which sent it."""
    return _document(figures, served=True)


def as_json(content: Content) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def _worded(value: object) -> str:
    return "" if value is True else " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _or_why_not(table: Callable[[], Content], path: Path) -> Content:
    """The table, or why it cannot be had, so that the reader still gets the others."""
    try:
        return table()
    except RulestreamError as error:
        return {"problem": str(error).replace(str(path), path.name)}


def _document(figures: Figures, **more: Any) -> str:
    content: Content = figures.content | more | {"searched": SEARCHED}
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    scripts = [*(ASSETS / script for script in ("layout.js", "sources.js", "table.js", "charts.js")), *figures.scripts]
    ours = "\n".join(script.read_text("utf-8") for script in scripts)
    return Template((ASSETS / "page.html").read_text("utf-8")).substitute(
        title=escape(content["model"]),
        connections="'self'" if content.get("served") else "'none'",
        script_hashes=" ".join(map(_hash, (plotly, ours))),
        style=(ASSETS / "page.css").read_text("utf-8"),
        data=as_json(content).decode().replace("<", r"\u003c"),  # or a name could end the element
        plotly=plotly,
        script=ours,
    )


def _hash(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
