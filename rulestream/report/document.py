"""The page's files and a model's figures, joined into one document that may load nothing else."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from time import time

import orjson

from rulestream.models import reading
from rulestream.report.parts import Content
from rulestream.storage.store import Store
from rulestream.stream.values.times import format_time

_SCRIPTS = {"associations": ["graph", "associations"], "classes": ["classes"], "facts": ["facts"]}


def document(store: Store, kind: str, content: Content) -> str:
    status = reading.status(store)
    # Only these fields: the others, such as the paths of the sources, are not for whoever is sent the page.
    about = {name: status[name] for name in ("window_records", "window", "min_count", "rejected", "pending")}
    about |= {"model": store.path.name.encode(errors="replace").decode(), "written": format_time(round(time()) * 1000)}
    data = orjson.dumps(about | content, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    ours = "\n".join(_asset(f"{name}.js") for name in ("layout", "table", "charts", *_SCRIPTS[kind]))
    return Template(_asset("page.html")).substitute(
        title=escape(about["model"]),
        script_hashes=" ".join(map(_hash, (plotly, ours))),
        style=_asset("page.css"),
        data=data.replace("<", r"\u003c"),  # or a name could end the element
        plotly=plotly,
        script=ours,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
