"""The deployment files pass their own tools, and name only commands, settings and metrics that exist."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from stream_app.cli import main
from stream_app.serving import Metrics
from stream_app.settings import load_settings
from stream_app.streaming.kafka.local_broker import KAFKA_VERSION

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
MANIFESTS = list(yaml.safe_load_all((DEPLOY / "kubernetes/worker.yaml").read_text()))
BY_KIND = {manifest["kind"]: manifest for manifest in MANIFESTS}
POD = BY_KIND["Deployment"]["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def check(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_compose_accepts_its_file(program):
    plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).stderr
    check(*(["docker", "compose"] if plugin else [program("docker-compose")]), "config", "--quiet")


def test_compose_runs_the_kafka_that_we_test_against_on_loopback():
    assert COMPOSE["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert {port.split(":")[0] for each in COMPOSE.values() for port in each.get("ports", [])} == {
        "127.0.0.1"
    }


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_a_manifest_fits_the_schema_of_kubernetes(manifest):
    kubernetes_validate.validate(manifest, "1.37", strict=True)


def test_the_image_and_the_pod_run_as_the_same_user_who_is_not_root():
    assert int(re.search(r"^USER (\d+)", DOCKERFILE, re.M)[1]) == POD["securityContext"]["runAsUser"] > 0


@pytest.mark.parametrize(
    "arguments",
    [
        COMPOSE["worker"]["command"],
        COMPOSE["audience"]["command"],
        CONTAINER["args"],
        json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1]),
    ],
    ids=["compose-worker", "compose-audience", "kubernetes", "image"],
)
def test_a_containers_command_parses(arguments, tmp_path):
    (tmp_path / "cowatch.toml").touch()
    name, *rest = (argument.replace("/etc/cowatch", str(tmp_path)) for argument in arguments)
    main.get_command(None, name).make_context(name, rest)


def test_the_containers_settings_load(tmp_path, monkeypatch):
    config = tmp_path / "cowatch.toml"
    config.write_text(BY_KIND["ConfigMap"]["data"]["cowatch.toml"])
    variables = {each["name"]: each.get("value", "") for each in CONTAINER["env"]}
    for name, value in (variables | COMPOSE["worker"]["environment"]).items():
        monkeypatch.setenv(name, re.sub(r"\$\{\w+:-(.*)\}", r"\1", value))
    settings = load_settings(config)
    assert settings.serving.token and settings.serving.advertise


def test_promtool_accepts_the_scrape_and_sees_each_alert_fire(program):
    check(program("promtool"), "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    check(program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts_test.yml")


def test_the_dashboards_queries_are_promql(program, tmp_path):
    rules = [{"record": f"q{n}", "expr": q.replace("$__rate_interval", "1m")} for n, q in enumerate(QUERIES)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    check(program("promtool"), "check", "rules", tmp_path / "rules.yml")


def test_the_alerts_and_the_dashboard_name_metrics_that_a_worker_reports():
    metrics = Metrics()
    metrics.reject("a reason")
    metrics.request_observer("/")(200, 0.001)
    reported = {sample.name for family in metrics.registry.collect() for sample in family.samples}
    text = " ".join([(DEPLOY / "prometheus/alerts.yml").read_text(), *QUERIES])
    named = set(re.findall(r"\b(?:cowatch|process)_\w+", text))
    assert named and named - reported == set()
