"""The files in deploy/, and the metrics, before a real Prometheus."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.broker import free_port
from tests.daemon import request

DEPLOY = Path(__file__).parents[2] / "deploy"


def tool(name, *arguments, **options):
    if not (path := shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)):
        pytest.skip(f"{name} is not installed")
    return subprocess.Popen([path, *map(str, arguments)], text=True, **options)


def passes(name, *arguments, stdin=None):
    process = tool(name, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = process.communicate(stdin)[0]
    assert process.returncode == 0, said


def test_promtool_accepts_the_configuration_and_every_alert_has_a_passing_test():
    folder = DEPLOY / "prometheus"
    passes("promtool", "check", "config", folder / "prometheus.yml")
    passes("promtool", "test", "rules", folder / "alerts.test.yml")
    alerts, tests = (yaml.safe_load((folder / name).read_text()) for name in ("alerts.yml", "alerts.test.yml"))
    assert [rule["alert"] for rule in alerts["groups"][0]["rules"]] == [test["name"] for test in tests["tests"]]


def test_the_manifest_fits_kubernetes_schemas():
    passes("kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")


def test_every_line_of_the_example_configuration_is_an_option(cli):
    text = re.sub(r"^# (?=[\w-]+ = )", "", (DEPLOY / "rulestream.toml").read_text(), flags=re.MULTILINE)
    assert "\nsasl-username" in text
    config = cli.write("every.toml", text)
    assert "--facts-topic applies to" in cli.refuses("run", "m.db", "--config", config, status=2)


def test_prometheus_scrapes_the_daemon_and_every_query_finds_series(cli, broker, start):
    topic, address = broker.create_topic(), f"127.0.0.1:{free_port()}"
    broker.produce(topic, [b'["gin", "tonic"]', b'["rum"]', b'["rum"]'] * 100 + [b"bad"])
    daemon = start(topic, "--format", "baskets", "--target", "tonic", "--rejects-topic", broker.create_topic())
    daemon.wait(lambda: {("rulestream_tunings_total",), ("rulestream_rules",)} <= daemon.metrics().keys())
    passes("promtool", "check", "metrics", stdin=daemon.get("/metrics").text)

    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "200ms"}, "rule_files": []}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [daemon.listen]}]
    options = "--config.file", cli.write("prometheus.yml", yaml.dump(config)), "--web.listen-address", address
    prometheus = tool("prometheus", *options, "--storage.tsdb.path=data", cwd=cli.folder, stderr=subprocess.DEVNULL)

    def values(query):
        reply = request(f"http://{address}/api/v1/query", query=query)
        return [series["value"][1] for series in reply.json["data"]["result"]] if reply.status == 200 else []

    try:
        daemon.wait(lambda: values("rate(rulestream_records_total[1m])"))
        assert values("rulestream_records_total") == ["300"]
        panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
        for query in (target["expr"] for panel in panels for target in panel["targets"]):
            assert values(query.replace("$instance", ".*").replace("$__rate_interval", "1m")), query
        served = {name for name, *_ in daemon.metrics()}
    finally:
        prometheus.kill()
        prometheus.wait()
    assert set(re.findall(r"rulestream_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())) <= served
    documented = set(re.findall(r"rulestream_\w+", (DEPLOY.parent / "docs/monitoring.md").read_text()))
    assert documented == {re.sub("_(bucket|sum|count)$", "", name) for name in served if name.startswith("rulestream")}
