"""A `rulestream run` process, watched as an operator would watch it."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from rulestream import RulestreamError
from rulestream.model.store import Store
from tests.broker import free_port

COMMAND = Path(sys.executable).with_name("rulestream")


class Daemon:
    def __init__(self, cli, broker, topic, *options):
        self.listen, self.model = f"127.0.0.1:{free_port()}", cli.folder / "m.db"
        arguments = ["run", "m.db", "--kafka", broker.address, "--topic", topic, "--listen", self.listen, *options]
        self.process = subprocess.Popen([COMMAND, *arguments], cwd=cli.folder, stderr=subprocess.PIPE, text=True)

    def wait(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None, self.process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def state(self, name):
        with suppress(RulestreamError), Store(self.model) as store:
            return store.positions() if name == "positions" else store.get(name)
        return {}

    def wait_for(self, records, state="status"):
        self.wait(lambda: self.state(state).get("records", 0) >= records)

    def metrics(self):
        with urlopen(f"http://{self.listen}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    def stop(self):
        self.process.terminate()
        log = self.process.communicate()[1]
        assert (self.process.returncode, "Traceback" in log) == (0, False), log

    def kill(self):
        self.process.kill()
        self.process.communicate()
