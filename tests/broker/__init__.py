"""A real single-node Apache Kafka on loopback, from Maven's jars."""

import hashlib
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError
from platformdirs import user_cache_path

POM = Path(__file__).with_name("pom.xml")
PROPERTIES = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
controller.listener.names=CONTROLLER
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
"""


class BrokerUnavailableError(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch_jars():
    jars = user_cache_path("rulestream") / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    version = shutil.which("java") and subprocess.run(["java", "--version"], capture_output=True, text=True).stdout
    if not version or int(version.split()[1].split(".")[0].split("-")[0]) < 17:
        raise BrokerUnavailableError("Kafka needs Java 17 or later")
    if not jars.exists():
        if not shutil.which("mvn"):
            raise BrokerUnavailableError("fetching Kafka needs Maven (mvn)")
        partial = jars.with_suffix(".partial")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, goal, *options], check=True)
        partial.rename(jars)
    return jars


class Broker:
    def __init__(self, folder, port=None):
        port = port or free_port()
        self.address = f"127.0.0.1:{port}"
        self.log = folder / "broker.log"
        self._java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", f"{fetch_jars()}/*"]
        self._properties = folder / "server.properties"
        self._properties.write_text(PROPERTIES.format(port=port, controller=free_port(), folder=folder))
        formatter = ["kafka.tools.StorageTool", "format", "--standalone", "-t", "cnVsZXN0cmVhbS1rYWZrYQ"]
        subprocess.run([*self._java, *formatter, "-c", self._properties], check=True, capture_output=True)

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", self._properties], stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.admin = KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=2000)
                return self
            except KafkaError:
                time.sleep(0.2)
        self.process.kill()
        raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-2000:]}")

    def __exit__(self, *_):
        self.admin.close()
        self.process.terminate()
        self.process.wait()

    def restart(self, pause):
        self.__exit__()
        time.sleep(pause)
        self.__enter__()

    def create_topic(self, partitions=1, name=None):
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        topics = {name: {"num_partitions": partitions, "replication_factor": 1}}
        self.admin.create_topics(topics, wait_for_metadata=True)
        return name

    def produce(self, topic, values, partitions=1, keys=None, **options):
        """Deal the values out to the partitions in turn."""
        producer = KafkaProducer(bootstrap_servers=self.address, linger_ms=20, **options)
        sent = [
            producer.send(topic, value, key=keys and keys[index], partition=index % partitions)
            for index, value in enumerate(values)
        ]
        producer.flush()
        producer.close()
        assert all(future.succeeded() for future in sent)
