"""The alert rules and the dashboard, against promtool and a Prometheus that scrapes a real worker."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlencode

import pytest
import yaml
from prometheus_client import generate_latest

from fraudscore.stream.monitoring.monitor import Monitor
from tests.faults.process import ROOT, get, wait_for
from tests.faults.stage import Stage
from tests.faults.workload import transactions
from tests.kafka.cluster import free_ports

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = {
    rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
}
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
PANEL_QUERIES = [target["expr"].replace("$__rate_interval", "1m") for p in PANELS for target in p["targets"]]


def events(dead_letters):
    return {'events_total{outcome="dead_letter"}': dead_letters, 'events_total{outcome="fraud"}': "0+1000x30"}


def latency(within_a_second):
    counts = {"1": within_a_second, "5": "0+100x30", "+Inf": "0+100x30"}
    return {f'latency_seconds_bucket{{le="{bound}"}}': values for bound, values in counts.items()}


def either(name, bad, good):
    return {name: bad}, {name: good}


# For each alert: the minute at which to look, series (a value a minute) that fire it, and some that don't.
CASES = {
    "NoWorkerReady": (10, *either("ready", "1 1 stale", "1x7 0 0 1")),
    "WorkerStalled": (5, *either("stalled", "0 1x9", "0 1 0x9")),
    "InputBlocked": (5, *either("input_blocked", "0 1x9", "0x4 1 0x9")),
    "NothingScored": (5, *either("dead_lettering", "0 1x9", "0x4 1 0x9")),
    "LagGrowing": (20, *either("lag_events", "20000+100x30", "900000-10000x30")),
    "SlowVerdicts": (20, latency("0+90x30"), latency("0+100x30")),
    "DeadLetters": (15, events("0+20x30"), events("0+5x30")),
    "TransactionsFailing": (10, *either("aborted_transactions_total", "0+5x20", "0 2x20")),
    "EventsExpiredUnscored": (70, *either("skipped_offsets_total", "_x60 500x20", "500x80")),
    "AmountUnitSuspect": (2, *either("amount_unit_suspect", "0 1 1", "1 0 0")),
    "ModelRefused": (2, *either("model_refused", "0 1 1", "1 0 0")),
    "ModelOld": (70, *either("model_age_seconds", "1300000+60x80", "86400+60x80")),
    "KnownFraudOld": (70, *either("known_fraud_age_seconds", "200000+60x80", "86400+60x80")),
    "LateEvents": (25, *(events("0x30") | {"late_events_total": f"0+{late}x30"} for late in (20, 5))),
    "ListsUnreadable": (5, *either("lists_unreadable", "0 1x9", "0 1 0x9")),
    "ScoreDrift": (130, *either("score_drift", "0.3x140", "0.02x100 0.3x40")),
    "FeatureDrift": (130, *either('feature_drift{feature="amount"}', "0.3x140", "0.1x140")),
}


def test_prometheus_accepts_its_configuration(output_of):
    assert f"{len(RULES)} rules found" in output_of(
        "promtool", "check", "config", ALERTS.parent / "prometheus.yml"
    )


def test_each_alert_fires_on_its_trouble_and_not_otherwise(output_of, tmp_path):
    assert {f"Fraudscore{name}" for name in CASES} == set(RULES)

    def case(name, minute, series, firing):
        query = f'count(ALERTS{{alertname="Fraudscore{name}", alertstate="firing"}}) or vector(0)'
        expected = [{"labels": "{}", "value": firing}]
        return {
            "interval": "1m",
            "input_series": [{"series": f"fraudscore_{key}", "values": row} for key, row in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": f"{minute}m", "exp_samples": expected}],
        }

    tests = [case(name, minute, bad, 1) for name, (minute, bad, _) in CASES.items()]
    tests += [case(name, minute, good, 0) for name, (minute, _, good) in CASES.items()]
    (tmp_path / "cases.yml").write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": tests}))
    output_of("promtool", "test", "rules", tmp_path / "cases.yml")


def test_the_manual_lists_every_metric_and_alert():
    exported = re.findall(r"# TYPE (fraudscore_\w+)", generate_latest(Monitor().metrics.registry).decode())
    manual = (ROOT / "docs/reference/monitoring.md").read_text()
    assert set(re.findall(r"`([Ff]raudscore_?\w+)[`{]", manual)) == {*exported, *RULES}


@pytest.fixture
def scraped(program, broker, tmp_path):
    """A worker under load, and a function that queries the Prometheus that watches it."""
    prometheus, log = program("prometheus"), tmp_path / "prometheus.log"
    with Stage(broker, tmp_path) as stage:
        rig = stage.rig(transactions)
        rig.feed()
        worker = rig.worker("--shadow", rig.workload.model)
        job = {"job_name": "fraudscore", "static_configs": [{"targets": [f"127.0.0.1:{worker.port}"]}]}
        settings = {"global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
        [port] = free_ports(1)
        options = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        errors = stage.enter_context(log.open("w"))
        server = stage.enter_context(subprocess.Popen([prometheus, *options], cwd=tmp_path, stderr=errors))
        stage.callback(server.kill)
        wait_for(lambda: "ready to receive" in log.read_text(), "Prometheus to start")

        def query(expression):
            status, body = get(port, "/api/v1/query?" + urlencode({"query": expression}))
            assert status == 200, body
            return [float(sample["value"][1]) for sample in json.loads(body)["data"]["result"]]

        yield rig, worker, query


def test_every_query_finds_data_from_a_real_worker(scraped, output_of):
    rig, worker, query = scraped
    names = {
        name for rule in RULES.values() for name in re.findall(r"fraudscore_\w+(?:{.*?})?", rule["expr"])
    }

    def empty():
        return [expression for expression in (*PANEL_QUERIES, *names) if not query(expression)]

    # A timeout is left to the next line, which names the queries.
    with suppress(AssertionError):
        wait_for(lambda: not empty(), "data", 60)
    assert not empty()
    rig.drain()
    wait_for(lambda: query("sum(fraudscore_events_total)") == [rig.sent], "the count of events")
    output_of("promtool", "check", "metrics", input=get(worker.port, "/metrics")[1])
