"""Logging in with tokens, and the settings of managed services. No service but the local broker is ever asked."""

import hashlib
import hmac
import json
import os
import subprocess
import time
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest

from rulestream import RulestreamError
from rulestream.errors import UsageError
from rulestream.stream.kafka import connection as connections
from rulestream.stream.kafka.client import Admin, Consumer
from rulestream.stream.kafka.connection import Connection
from rulestream.stream.kafka.sink import KafkaSink
from tests.broker import PASSWORD, USER
from tests.broker.web import serving
from tests.daemon import BASKETS

AWS_KEY, AWS_SECRET = "AKIAMADEUP", "a-made-up-secret"


def jwt(seconds, scope="kafka"):
    """Unsigned, as the broker's own validator takes it. That checks the scope and the expiry."""
    claims = {"sub": USER, "scope": scope, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims))
    return ".".join([*parts, ""])


@pytest.fixture
def endpoint(broker):
    endpoint = SimpleNamespace(tokens=[], forms=[], is_up=True)

    def answer(asked):
        if asked.headers["Authorization"] != f"Basic {b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}":
            return 401, {"error": "invalid_client", "error_description": "wr0ng is not the secret"}
        if not endpoint.is_up:
            return 503, {}
        endpoint.forms.append(form := dict(parse_qsl(asked.body.decode())))
        endpoint.tokens.append(jwt(3, form.get("scope")))
        return 200, {"access_token": endpoint.tokens[-1], "token_type": "Bearer", "expires_in": 3}

    with serving(answer, broker.folder / "broker.pem") as endpoint.url:
        yield endpoint


@pytest.fixture
def aws(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": AWS_KEY, "SECRET_ACCESS_KEY": AWS_SECRET, "EC2_METADATA_DISABLED": "true"}
    for name, value in (made_up | dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], tmp_path / "no")).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))


def secure(broker, **options):
    return Connection(kafka=broker.addresses["SASL_SSL"], ssl_ca_file=broker.folder / "authority.pem", **options)


def log_in(connection):
    with connection.explained():
        Admin(**connection.options).close()


def test_the_daemon_logs_in_renews_its_token_and_waits_out_the_endpoint(cli, broker, start, endpoint):
    topic, rejects = broker.create_topic(), broker.create_topic()
    broker.produce(topic, [b'["a"]'])
    options = "--oauth-token-url", endpoint.url, "--oauth-scope", "kafka", "--sasl-username", USER
    options += "--ssl-ca-file", broker.folder / "authority.pem", "--oauth-extension", "logicalCluster=lkc-1"
    env, kafka = {"RULESTREAM_SASL_PASSWORD": PASSWORD}, broker.addresses["SASL_SSL"]
    daemon = start(topic, *BASKETS, *options, "--rejects-topic", rejects, kafka=kafka, env=env).wait_for(1)
    daemon.wait(lambda: len(endpoint.tokens) >= 3)
    assert not daemon.log("trouble")
    endpoint.is_up = False
    daemon.wait(lambda: any("token endpoint" in line["reason"] for line in daemon.log("trouble")))
    endpoint.is_up = True
    broker.produce(topic, [b'["b"]', b"bad"])
    daemon.wait_for(2).wait(lambda: broker.read(rejects), pause=0.5).wait_until_ready().stop()
    assert endpoint.forms[0] == {"grant_type": "client_credentials", "scope": "kafka"}
    texts = [path.read_text("latin-1") for path in cli.folder.iterdir()]
    assert not any(secret in text for text in texts for secret in (PASSWORD, *endpoint.tokens))


def test_a_token_in_a_file_is_read_for_each_login(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 2)
    (file := tmp_path / "token").write_text(refused := jwt(60, scope="other"))
    connection = secure(broker, oauth_token_file=file)
    with pytest.raises(RulestreamError, match=r"(refused|check) the token") as raised:
        log_in(connection)
    assert refused not in str(raised.value)
    file.write_text(f"{jwt(60)}\n")
    log_in(connection)


def test_a_wrong_secret_is_told_in_the_standards_words_alone(broker, endpoint):
    with pytest.raises(RulestreamError, match=r"gave 'alice' no token \(invalid_client\)$"):
        log_in(secure(broker, oauth_token_url=endpoint.url, sasl_username=USER, sasl_password="wr0ng"))


def test_msks_token_has_a_signature_of_version_4_for_the_brokers_region(aws):
    options = Connection(
        kafka="b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com:9098", sasl_mechanism="aws-msk-iam"
    ).options
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    url = urlsplit(urlsafe_b64decode(options["sasl_oauth_token_provider"].token() + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    scope = f"{query['X-Amz-Date'][:8]}/eu-west-1/kafka-cluster/aws4_request"
    assert (query["Action"], query["X-Amz-Credential"]) == ("kafka-cluster:Connect", f"{AWS_KEY}/{scope}")
    asked = f"GET\n/\n{urlencode(sorted(query.items()), quote_via=quote)}\nhost:{url.netloc}\n\nhost\n"
    digest = hashlib.sha256(f"{asked}{hashlib.sha256().hexdigest()}".encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for text in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, text.encode(), "sha256")
    assert signature == key.hex()


def test_a_broker_that_refuses_msks_token_and_a_lack_of_credentials_are_told_apart(broker, aws, monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 2)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(RulestreamError, match=r"(refused|check) the AWS credentials"):
        log_in(secure(broker, sasl_mechanism="aws-msk-iam"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(RulestreamError, match="no AWS credentials"):
        log_in(secure(broker, sasl_mechanism="aws-msk-iam"))


def test_event_hubs_gets_its_settings_and_its_scope_and_a_broker_takes_them(broker, endpoint):
    login = {"oauth_token_url": endpoint.url, "sasl_username": USER, "sasl_password": PASSWORD}
    hub = Connection(kafka="shop.servicebus.windows.net:9093", ssl_ca_file=broker.folder / "authority.pem", **login)
    assert hub.options["connections_max_idle_ms"] < 240_000
    assert endpoint.forms[0]["scope"] == "https://shop.servicebus.windows.net/.default"
    given = [f"{name}={hub.options[name]}" for name in connections.EVENT_HUBS_OPTIONS]
    with closing(
        KafkaSink(Connection(kafka=broker.address, kafka_option=given), topic := broker.create_topic())
    ) as sink:
        sink.send([(b"key", b"x" * 900_000, {})])
    assert len(broker.read(topic)) == 1


def test_any_other_setting_reaches_the_clients_that_have_it(broker):
    given = ["client.rack=007", "fetch_max_bytes=1000", "check.crcs=False", "compression.type=gzip"]
    options = Connection(kafka=broker.address, kafka_option=given).options
    with Admin(**options), closing(Consumer(**options)) as consumer:
        assert [consumer.config[name] for name in ("client_rack", "fetch_max_bytes", "check_crcs")] == [
            "007",
            1000,
            False,
        ]


def test_an_encrypted_key_is_opened_with_its_password(broker, tmp_path):
    key, certificate = tmp_path / "client.key", broker.folder / "client.pem"
    subprocess.run(["openssl", "pkey", "-in", certificate, "-aes256", "-passout", "pass:1234", "-out", key], check=True)
    files = {"ssl_ca_file": broker.folder / "authority.pem", "ssl_cert_file": certificate, "ssl_key_file": key}
    log_in(Connection(kafka=broker.addresses["SSL"], kafka_option=["ssl.password=1234"], **files))
    with pytest.raises(UsageError, match="cannot use"):
        log_in(Connection(kafka=broker.addresses["SSL"], **files))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"kafka_option": ["wr0ng"]}, "NAME=VALUE"),
        ({"kafka_option": ["client.rak=wr0ng"]}, "did you mean 'client_rack'"),
        ({"kafka_option": ["sasl.plain.password=wr0ng"]}, "RULESTREAM_SASL_PASSWORD"),
        ({"kafka_option": ["auto.offset.reset=wr0ng"]}, "exactly once"),
        ({"kafka_option": ["ssl.check.hostname=wr0ng"]}, "checks host names"),
        ({"kafka_option": ["request.timeout.ms=wr0ng"]}, "whole number"),
        ({"oauth_scope": "kafka"}, "need --oauth-token-url"),
        ({"sasl_mechanism": "oauthbearer", "sasl_password": "wr0ng"}, "all three of --oauth-token-url"),
    ],
)
def test_a_mistaken_setting_is_refused_without_its_value(options, reason):
    with pytest.raises(UsageError, match=reason) as raised:
        Connection(kafka="127.0.0.1:1", **options).options  # noqa: B018
    assert "wr0ng" not in str(raised.value)
