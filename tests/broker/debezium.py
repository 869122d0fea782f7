"""A real Kafka Connect worker that runs Debezium, from a PostgreSQL to a broker."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.broker import JAVA, fetch_jars, free_port

WORKER = """
bootstrap.servers={broker}
listeners=http://127.0.0.1:{port}
offset.storage.file.filename={folder}/offsets
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
plugin.discovery=service_load
"""
CONNECTOR = """
name={prefix}
connector.class=io.debezium.connector.postgresql.PostgresConnector
database.hostname=127.0.0.1
database.port={port}
database.user=postgres
database.dbname=postgres
plugin.name=pgoutput
slot.name={prefix}
publication.name={prefix}
topic.prefix={prefix}
"""


@contextmanager
def debezium(folder, broker, postgres, **connectors):
    """Each connector has a prefix for its topics, and more lines of settings."""
    files = {"worker": WORKER.format(broker=broker.address, port=free_port(), folder=folder)}
    files |= {name: CONNECTOR.format(prefix=name, port=postgres.port) + more for name, more in connectors.items()}
    for name, text in files.items():
        (folder / f"{name}.properties").write_text(text)
    jars = f"{fetch_jars(Path(__file__).with_name('debezium.xml'))}/*"
    command = *JAVA, "-cp", jars, "org.apache.kafka.connect.cli.ConnectStandalone"
    with (folder / "connect.log").open("w") as log:
        process = subprocess.Popen([*command, *(folder / f"{name}.properties" for name in files)], stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()
