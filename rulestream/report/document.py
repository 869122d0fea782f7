"""The page's files and a model's figures, joined into one document that opens offline and may load nothing else."""

from base64 import b64encode
from collections.abc import Mapping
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

from rulestream.errors import UsageError
from rulestream.report.parts import ASSETS, Figures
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
    return Plot(_document({"model": title}, figures))


def page(name: str, status: Mapping[str, Any], figures: Figures) -> str:
    # Only these fields: the others, such as the paths of the sources, are not for whoever is sent the page.
    about = {field: status[field] for field in ("window_records", "window", "min_count", "rejected", "pending")}
    about |= {"model": name.encode(errors="replace").decode(), "written": format_time(round(time()) * 1000)}
    return _document(about, figures)


def _document(about: dict[str, Any], figures: Figures) -> str:
    data = orjson.dumps(about | figures.content, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    scripts = [*(ASSETS / script for script in ("layout.js", "table.js", "charts.js")), *figures.scripts]
    ours = "\n".join(script.read_text("utf-8") for script in scripts)
    return Template((ASSETS / "page.html").read_text("utf-8")).substitute(
        title=escape(about["model"]),
        script_hashes=" ".join(map(_hash, (plotly, ours))),
        style=(ASSETS / "page.css").read_text("utf-8"),
        data=data.replace("<", r"\u003c"),  # or a name could end the element
        plotly=plotly,
        script=ours,
    )


def _hash(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
