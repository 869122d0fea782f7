"""The page's files and a model's figures, joined into one document that opens offline and may load nothing else."""

from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from time import time
from typing import Any

import orjson

from rulestream.report.parts import Figures
from rulestream.stream.values.times import format_time

ASSETS = Path(__file__).with_name("assets")


def page(name: str, status: Mapping[str, Any], figures: Figures) -> str:
    # Only these fields: the others, such as the paths of the sources, are not for whoever is sent the page.
    about = {field: status[field] for field in ("window_records", "window", "min_count", "rejected", "pending")}
    about |= {"model": name.encode(errors="replace").decode(), "written": format_time(round(time()) * 1000)}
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
