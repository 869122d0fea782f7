"""A `rulestream run` or `serve` process, watched as an operator would watch it."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from prometheus_client.parser import text_string_to_metric_families

from rulestream import RulestreamError
from rulestream.storage.store import Store
from tests.broker import free_port

COMMAND = Path(sys.executable).with_name("rulestream")
BASKETS = "--format", "baskets", "--min-count", "1"
_SERVERS = count()


def with_sitecustomize(folder):
    """The environment in which Python first runs that folder's sitecustomize.py."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


class Reply(NamedTuple):
    status: int
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)


def request(url, body=None, headers=None, **query):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    asked = Request(f"{url}?{urlencode(query, doseq=True)}", data, headers or {})
    try:
        with urlopen(asked) as response:
            return Reply(response.status, response.read().decode(), response.headers)
    except HTTPError as error:
        return Reply(error.code, error.read().decode(), error.headers)
    except (URLError, ConnectionError):
        return Reply(0, "", {})


class Server:
    def __init__(self, folder, command, model, *options, env=None, listen=None):
        self.listen, self.model = listen or f"127.0.0.1:{free_port()}", folder / model
        self.log_file = folder / f"{model}-{next(_SERVERS)}.log"
        with self.log_file.open("w") as log:
            arguments = COMMAND, command, model, "--listen", self.listen, *map(str, options)
            self.process = subprocess.Popen(arguments, cwd=folder, stderr=log, env=os.environ | (env or {}))

    def wait(self, condition, pause=0.02):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None, self.log_file.read_text()
            assert time.monotonic() < deadline, self.log_file.read_text()
            time.sleep(pause)
        return self

    def state(self, name):
        with suppress(RulestreamError), Store(self.model) as store:
            return store.positions() if name == "positions" else store.get(name)
        return {}

    def wait_for(self, records, state="status", **options):
        return self.wait(lambda: self.state(state).get("records", 0) >= records, **options)

    def wait_until_ready(self):
        return self.wait(lambda: self.get("/readyz").status == 200)

    def get(self, path, *arguments, **query):
        return request(f"http://{self.listen}{path}", *arguments, **query)

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    def log(self, event=None):
        """Every line must be JSON."""
        lines = map(json.loads, self.log_file.read_text().splitlines())
        return [line for line in lines if event in (None, line["event"])]

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0, self.log()
        assert not any("exception" in line for line in self.log()), self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Daemon(Server):
    def __init__(self, cli, broker, topic, *options, model="m.db", kafka=None, **more):
        arguments = "--kafka", kafka or broker.address, "--topic", topic, *(options or BASKETS)
        super().__init__(cli.folder, "run", model, *arguments, **more)
