"""A real Apache Kafka on loopback, of one broker or two, from Maven's jars."""

import hashlib
import os
import random
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from platformdirs import user_cache_path

POM = Path(__file__).with_name("pom.xml")
JAVA = "java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"
PROPERTIES = """
process.roles={roles}
node.id={node}
listeners={listeners}
advertised.listeners={advertised}
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,LINKED:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
controller.quorum.bootstrap.servers={controller}
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.backoff.ms=500
group.initial.rebalance.delay.ms=0
"""
USER, PASSWORD = "alice", "correct-horse-battery"
SECURITY = f"""
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.plain.sasl.jaas.config=\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\
    org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
    unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";
listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms=3600000
listener.name.ssl.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location={{folder}}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={{folder}}/authority.pem
"""


class BrokerUnavailableError(Exception):
    pass


# Below the range that outgoing connections draw from, and a range for each of pytest's workers.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw11")[2:]) % 12)
_PORTS = cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1000), 1000))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as server:
            return server.getsockname()[1]


def fetch_jars(pom=POM):
    jars = user_cache_path("rulestream") / f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    version = shutil.which("java") and subprocess.run(["java", "--version"], capture_output=True, text=True).stdout
    if not version or int(version.split()[1].split(".")[0].split("-")[0]) < 17:
        raise BrokerUnavailableError("Kafka needs Java 17 or later")
    if not jars.exists():
        if not shutil.which("mvn"):
            raise BrokerUnavailableError("fetching Kafka needs Maven (mvn)")
        partial = jars.with_suffix(".partial")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", pom, goal, *options], check=True)
        partial.rename(jars)
    return jars


def issue_certificates(folder):
    """Write authority.pem, and broker.pem and client.pem that it has signed, as most guides to Kafka do."""

    def openssl(command):
        return subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True).stdout

    if not shutil.which("openssl"):
        raise BrokerUnavailableError("a secure broker needs openssl")
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"req -x509 {new_key} -keyout authority.key -out authority.pem -subj /CN=authority")
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    for name in ("broker", "client"):
        openssl(f"req {new_key} -keyout {name}.key -out {name}.csr -subj /CN={name}")
        signed = openssl(
            f"x509 -req -in {name}.csr -CA authority.pem -CAkey authority.key -set_serial 1 -extfile names"
        )
        (folder / f"{name}.pem").write_bytes((folder / f"{name}.key").read_bytes() + signed)


class Broker:
    """A `secure` one also listens for SASL over TLS, and for TLS with a client's certificate.

    A client that comes by a `link` is sent to the other brokers by their links too. A broker that `joins` another is
    the second of its cluster, and can be stopped while the first goes on.
    """

    def __init__(self, folder, port=None, secure=False, link=None, joins=None):
        protocols = ["PLAINTEXT", *["CONTROLLER"] * (not joins), *["SASL_SSL", "SSL"] * secure]
        ports = {protocol: free_port() for protocol in protocols} | ({"PLAINTEXT": port} if port else {})
        self.addresses = {protocol: f"127.0.0.1:{number}" for protocol, number in ports.items()}
        self.address, self.folder, self.log = self.addresses["PLAINTEXT"], folder, folder / "broker.log"
        self.node, self.link = 2 if joins else 1, link
        self._java = [*JAVA, "-cp", f"{fetch_jars()}/*"]
        self._properties = folder / "server.properties"
        listeners = ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items())
        settings = {
            "roles": "broker" if joins else "broker,controller",
            "listeners": listeners + (f",LINKED://127.0.0.1:{link.far_port}" if link else ""),
            "advertised": listeners + (f",LINKED://{link.address}" if link else ""),
            "controller": (joins or self).addresses["CONTROLLER"],
        }
        self._properties.write_text((PROPERTIES + SECURITY * secure).format(**settings, node=self.node, folder=folder))
        formatter = ["kafka.tools.StorageTool", "format", "-t", "cnVsZXN0cmVhbS1rYWZrYQ"]
        formatter.append("--no-initial-controllers" if joins else "--standalone")
        if secure:
            issue_certificates(folder)
            formatter += ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"]
        subprocess.run([*self._java, *formatter, "-c", self._properties], check=True, capture_output=True)

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", self._properties], stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.admin = KafkaAdminClient(
                    bootstrap_servers=self.address, bootstrap_timeout_ms=2000, metadata_max_age_ms=1000
                )
                # Any broker forwards to the controller. Left alone, the client keeps one at random, up or down.
                self.admin._controller_id = self.node
                return self
            except KafkaError:
                time.sleep(0.2)
        self.process.kill()
        raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-2000:]}")

    def __exit__(self, *_):
        self.admin.close()
        self.process.terminate()
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def create_topic(self, partitions=1, name=None, replicas=None, **configs):
        """`replicas` gives the brokers of each partition, the leader first."""
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        shape = {"num_partitions": partitions, "replication_factor": 1}
        shape = {"assignments": dict(enumerate(replicas))} if replicas else shape
        self.admin.create_topics({name: shape | {"configs": configs}}, wait_for_metadata=True)
        return name

    def segment(self, topic, partition=0):
        """The file that holds the start of a partition."""
        return min((self.folder / "data" / f"{topic}-{partition}").glob("*.log"))

    def create_again(self, topic):
        self.admin.delete_topics([topic])
        while topic in self.admin.list_topics():
            time.sleep(0.02)
        self.create_topic(name=topic)

    def produce(self, topic, values, partitions=1, keys=None, partition=None, **options):
        """Deal the values out to the partitions in turn, or send them all to one `partition`."""
        producer = KafkaProducer(bootstrap_servers=self.address, **{"linger_ms": 20} | options)
        sent = [
            producer.send(topic, value, key=keys and keys[index], partition=partition or index % partitions)
            for index, value in enumerate(values)
        ]
        producer.flush()
        producer.close()
        assert all(future.succeeded() for future in sent)

    def read(self, topic):
        """Every message in a topic of one partition."""
        consumer, partition = KafkaConsumer(bootstrap_servers=self.address), TopicPartition(topic, 0)
        consumer.assign([partition])
        consumer.seek_to_beginning()
        messages, end = [], consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            messages += consumer.poll(100).get(partition, [])
        consumer.close()
        return messages
