"""TLS, SASL, and keeping secrets."""

import re
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import KafkaAdminClient

from rulestream import RulestreamError
from rulestream.stream.kafka.connection import Connection
from tests.broker import PASSWORD, USER, free_port, issue_certificates
from tests.daemon import BASKETS

TOKEN = "a-token-that-must-not-leak"


@pytest.mark.parametrize("way", ["environment", "file", "certificate"])
def test_it_reads_over_tls(cli, broker, start, way):
    topic, login = broker.create_topic(), ("--sasl-username", USER)
    broker.produce(topic, [b'["a"]'])
    options = {
        "environment": login,
        "file": (*login, "--sasl-mechanism", "scram-sha-512", "--sasl-password-file", cli.write("pw", f"{PASSWORD}\n")),
        "certificate": ("--ssl-cert-file", broker.folder / "client.pem"),
    }[way]
    kafka = broker.addresses["SSL" if way == "certificate" else "SASL_SSL"]
    env = {"RULESTREAM_SASL_PASSWORD": PASSWORD} if way == "environment" else {}
    daemon = start(topic, *BASKETS, "--ssl-ca-file", broker.folder / "authority.pem", *options, kafka=kafka, env=env)
    daemon.wait_for(1).stop()


def test_each_failed_start_has_its_own_message_and_leaves_no_model(cli, broker):
    secure = "--kafka", broker.addresses["SASL_SSL"], "--sasl-username", USER
    trusting = *secure, "--ssl-ca-file", broker.folder / "authority.pem"
    failures = {
        # The broker hangs up as it refuses, and kafka-python may then drop the reason.
        "refused the password of 'alice' under PLAIN|hangs up on us; check the password": trusting,
        "does not offer SCRAM-SHA-256|hangs up on us.*--sasl-mechanism": (
            *trusting,
            "--sasl-mechanism",
            "scram-sha-256",
        ),
        "cannot be trusted": secure,
        "no Kafka broker answered": ("--kafka", f"127.0.0.1:{free_port()}"),
        "has no topic 'nil'": ("--kafka", broker.address),
        "cannot listen": ("--kafka", broker.address, "--listen", broker.address),
    }

    def refusal(number, options):
        env = {"RULESTREAM_LISTEN": "127.0.0.1:0"} | ({"RULESTREAM_SASL_PASSWORD": "wr0ng"} if USER in options else {})
        return cli.refuses("run", f"{number}.db", "--format", "baskets", "--topic", "nil", *options, env=env)

    with ThreadPoolExecutor(len(failures)) as pool:
        for expected, said in zip(failures, pool.map(refusal, range(len(failures)), failures.values()), strict=True):
            assert re.search(expected, said), said
            assert "wr0ng" not in said
    assert not list(cli.folder.glob("*.db"))


def test_secrets_in_the_configuration_end_up_nowhere(cli, broker, start):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a", "b"]', b"bad"])
    settings = {"sasl-username": USER, "sasl_password": PASSWORD, "token": TOKEN, "format": "baskets"}
    settings["ssl-ca-file"] = broker.folder / "authority.pem"
    config = cli.write("secret.toml", "".join(f"{name} = '{value}'\n" for name, value in settings.items()))
    daemon = start(topic, "--config", config, kafka=broker.addresses["SASL_SSL"]).wait_for(1)
    pages = [
        daemon.get(path, headers={"Authorization": f"Bearer {TOKEN}"}) for path in ("/", "/api/status", "/metrics")
    ]
    assert [page.status for page in pages] == [200] * 3
    cli("backup", "m.db", "copy.db")
    cli("report", "m.db", "report.html")
    daemon.stop()
    cli("learn", "m.db", "--config", config)
    texts = [cli("status", "m.db").out, *(page.text for page in pages)]
    texts += [path.read_text("latin-1") for path in cli.folder.iterdir() if path.name != config]
    assert not any(secret in text for text in texts for secret in (PASSWORD, TOKEN))


def test_an_address_with_a_password_in_it_is_refused_without_quoting_it(cli):
    run = "run", "m.db", "--format", "baskets", "--topic", "t", "--listen", "127.0.0.1:0", "--kafka"
    said = cli.refuses(*run, f"{USER}:{PASSWORD}@127.0.0.1:{free_port()}", status=2)
    assert "HOST:PORT" in said
    assert PASSWORD not in said


def test_a_mistaken_configuration_is_refused_without_quoting_it(cli):
    for text in (f"sasl-pasword = '{PASSWORD}'", f"sasl-password = {PASSWORD}", f"sasl-password = '{PASSWORD}'"):
        config = cli.write("c.toml", f"kafka = '127.0.0.1:{free_port()}'\ntopic = 't'\nlisten = '127.0.0.1:0'\n{text}")
        assert PASSWORD not in cli.refuses("run", "m.db", "--format", "baskets", "--config", config, status=2)


def test_a_plain_authority_is_accepted_under_strict_defaults_and_still_checked(broker, tmp_path, monkeypatch):
    def as_in_python_3_13(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def connect(authority, host="127.0.0.1"):
        kafka = broker.addresses["SSL"].replace("127.0.0.1", host)
        way = Connection(
            kafka=kafka, ssl_ca_file=authority / "authority.pem", ssl_cert_file=broker.folder / "client.pem"
        )
        with way.explained():
            KafkaAdminClient(**way.options | {"bootstrap_timeout_ms": 3000}).close()

    usual = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    connect(broker.folder)
    issue_certificates(tmp_path)
    with pytest.raises(RulestreamError, match=r"cannot be trusted.*no authority in .*authority\.pem signed it"):
        connect(tmp_path)
    with pytest.raises(RulestreamError, match=r"cannot be trusted \(Hostname mismatch[^;]*$"):
        connect(broker.folder, "localhost")
