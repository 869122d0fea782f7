"""`make lowest`: what the demo leaves out, on the oldest release of each dependency. It needs nothing but those."""

import re
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory

from packaging.version import Version
from pyarrow import csv, parquet

import rulestream
from rulestream.cli.commands.demo import write_samples
from rulestream.samples.facts import TODAY
from rulestream.stream.files.rdf import NQuads
from tests.daemon import COMMAND, Server

EXTRAS = "aws", "dask", "parquet", "protobuf", "sklearn"


def check_floors():
    """Each floor is what was installed, so none is a version that cannot be had together with the others."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [requirement for extra in EXTRAS for requirement in project["optional-dependencies"][extra]]
    for requirement in project["dependencies"] + extras:
        name, floor = re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()
        if sys.version_info[:2] == (3, 11):  # a later Python may need later releases
            assert Version(version(name)) == Version(floor), f"{requirement} installs {version(name)}"


def check_imports():
    for module in walk_packages(rulestream.__path__, "rulestream."):
        if module.name != "rulestream.__main__":
            import_module(module.name)
    import_module("distributed")


def check_served(folder, source, requests, *options):
    subprocess.run([COMMAND, "learn", f"{source}.db", source, *options], cwd=folder, check=True)
    server = Server(folder, "serve", f"{source}.db", "--log-format", "json", env={"RULESTREAM_TOKEN": "sesame"})
    try:
        server.wait_until_ready()
        for path, body in {"/": None, "/api/rules": None, "/docs": None, "/openapi.json": None, **requests}.items():
            reply = server.get(path, body, {"Authorization": "Bearer sesame"})
            assert (reply.status, len(reply.text) > 2) == (200, True), (path, reply.text, server.log())
        assert server.metrics()
        server.stop()
    finally:
        server.kill()


if __name__ == "__main__":
    check_floors()
    check_imports()
    with TemporaryDirectory() as name:
        write_samples(folder := Path(name))
        customers = csv.read_csv(folder / "customers.csv")
        parquet.write_table(customers, folder / "customers.parquet")
        check_served(folder, "news.jsonl", {"/api/infer": TODAY})
        check_served(folder, "customers.parquet", {"/api/predict": customers[:3].to_pylist()}, "--target", "churn=yes")
    assert NQuads(None).row('<a> <p> "x"@en .') == ["a", "p", "x", "@en", ""]
    assert rulestream.RuleClassifier().fit([[0], [1]] * 50, [0, 1] * 50).predict([[1]]) == [1]
    print("The lowest declared versions work.")
