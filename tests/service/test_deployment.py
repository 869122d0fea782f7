"""The files in deploy/, and the metrics, before a real Prometheus."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from rulestream.ontology import wordnet
from tests.broker import free_port
from tests.daemon import COMMAND, Server, request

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
    fired = {
        case["alertname"] for test in tests["tests"] for case in test.get("alert_rule_test", []) if case["exp_alerts"]
    }
    assert {rule["alert"] for rule in alerts["groups"][0]["rules"]} == fired


def test_the_manifest_fits_kubernetes_schemas():
    passes("kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")


def manifests():
    return {part["kind"]: part for part in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}


def unit(name, state="/var/lib", host="host"):
    """The values of a setting, with the specifiers filled in."""
    text = (DEPLOY / "rulestream.service").read_text().replace("/opt/rulestream/bin/rulestream", str(COMMAND))
    text = text.replace("%S", str(state)).replace("%H", host).replace("%N", "rulestream")
    return re.findall(f"^{name}=(.*)", text, re.MULTILINE)


def test_a_pod_that_is_not_ready_is_still_scraped_and_can_be_updated():
    service, stateful = (manifests()[kind]["spec"] for kind in ("Service", "StatefulSet"))
    pod = stateful["template"]["metadata"]
    assert (service["publishNotReadyAddresses"], pod["annotations"]["prometheus.io/scrape"]) == (True, "true")
    assert stateful["podManagementPolicy"] == "Parallel"
    ((label, value),) = pod["labels"].items()
    assert f'up{{{re.sub("[./]", "_", label)}="{value}"}} == 0' in (DEPLOY / "prometheus/alerts.yml").read_text()


def test_each_pod_has_a_group_of_its_own():
    *known, group = manifests()["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]["env"]
    fields = {variable["name"]: variable["valueFrom"]["fieldRef"]["fieldPath"] for variable in known}
    assert group["name"] == "RULESTREAM_GROUP"
    assert [fields[name] for name in re.findall(r"\$\((\w+)\)", group["value"])] == [
        "metadata.namespace",
        "metadata.name",
    ]


def test_compose_restarts_every_service():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert services.pop("topics")["restart"] == "on-failure"  # it has one job, and then ends
    assert {service.get("restart") for service in services.values()} == {"unless-stopped"}


def test_the_units_user_is_created_with_the_home_that_the_unit_gives_it(tmp_path):
    (tmp_path / "etc").mkdir()
    passes("systemd-sysusers", "--root", tmp_path, DEPLOY / "rulestream.sysusers")
    user, *_, home, _ = (tmp_path / "etc/passwd").read_text().split(":")
    assert ([user], [home]) == (unit("User"), [f"/var/lib/{folder}" for folder in unit("StateDirectory")])
    assert f"HOME={home}" in unit("Environment")


def test_the_units_commands_find_wordnet_and_report_under_a_group_of_the_hosts_own(cli, broker, monkeypatch):
    if not wordnet.is_set_up():
        pytest.skip("WordNet is not set up")
    (cache := cli.folder / "rulestream/.cache/rulestream").mkdir(parents=True)
    (cache / "wordnet").symlink_to(wordnet.folder())  # as an earlier start left it
    topic = broker.create_topic()
    broker.produce(topic, [b'["gin", "tonic"]'] * 3)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    env = dict(value.split("=") for value in unit("Environment", cli.folder, host=topic))
    assert str(cache) in cli(unit("ExecStartPre")[0].split()[-1], env=env).err

    _, command, model, option, _ = unit("ExecStart", cli.folder)[0].split()
    options = option, DEPLOY / "rulestream.toml", "--kafka", broker.address, "--topic", topic
    daemon = Server(cli.folder, command, model, *options, env=env)
    try:
        daemon.wait_for(3).stop()
    finally:
        daemon.kill()
    (offsets,) = broker.admin.list_group_offsets(f"rulestream-{topic}").values()
    assert [position.offset for position in offsets.values()] == [3]


def test_every_line_of_the_example_configuration_is_an_option(cli):
    text = re.sub(r"^# (?=[\w-]+ = )", "", (DEPLOY / "rulestream.toml").read_text(), flags=re.MULTILINE)
    assert "\nsasl-username" in text
    config = cli.write("every.toml", text)
    assert "--facts-topic applies to" in cli.refuses("run", "m.db", "--config", config, status=2)


def test_prometheus_scrapes_the_daemon_and_every_query_finds_series(cli, broker, start):
    topic, address = broker.create_topic(), f"127.0.0.1:{free_port()}"
    broker.produce(topic, [b'["gin", "tonic"]', b'["rum"]', b'["rum"]'] * 100 + [b"bad"])
    daemon = start(
        topic, "--format", "baskets", "--window", "1d", "--target", "tonic", "--rejects-topic", broker.create_topic()
    )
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
