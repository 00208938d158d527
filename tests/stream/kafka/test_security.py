"""Every command that talks to Kafka, on a secured broker."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from tests.kafka.clients import create_topic, produce, read_committed, unique
from tests.kafka.secured import PASSWORD
from tests.stream.examples import keyed, published, saved
from tests.stream.logins import WAYS, variables
from tests.stream.worker.running import card_model, expected, summaries, summary_model, transactions

DOCS = Path(__file__).parents[3] / "docs/guides/security.md"
PROVIDER = """
from pathlib import Path
from tests.kafka.secured import token

def brief():
    here = Path(__file__).parent
    if (here / "down").exists():
        raise ConnectionError
    with (here / "issued").open("a") as issued:
        issued.write(".")
    return token(lifetime_seconds=2)
"""


@pytest.fixture
def log_in(secured, monkeypatch):
    def use(way, **changes):
        for name, value in variables(secured, way, **changes).items():
            monkeypatch.setenv(name, value)

    return use


@pytest.fixture
def names():
    names = SimpleNamespace(
        **{name: unique(name) for name in ("input", "output", "dead_letter", "group", "replayed")}
    )
    names.worker = "--input", names.input, "--output", names.output, "--dead-letter", names.dead_letter
    names.worker += "--group", names.group, "--metrics-port", 0
    return names


@pytest.fixture
def tour(secured, cli, start, names, tmp_path):
    """Run each command to a checked result, calling `before` with its name first."""

    def run(before=lambda command: None, worker_options=()):
        events, model = transactions(30), saved(card_model(), tmp_path)
        pl.DataFrame(events).write_csv(tmp_path / "events.csv")
        before("send")
        cli("send", tmp_path / "events.csv", "--topic", names.input)
        produce(secured.broker, names.input, [b"bad"])
        before("worker")
        worker = start("worker", model, *names.worker, *worker_options).ready()
        read_committed(secured.broker, names.output, 30)
        read_committed(secured.broker, names.dead_letter, 1)
        assert worker.stop() == 0 and PASSWORD not in worker.log
        before("watch")
        assert (
            "30 verdicts"
            in cli("watch", "--topic", names.output, "--since", "offset:0", "--seconds", 0).stdout
        )
        before("replay")
        cli("explain", model, "t7", "--history", f"topic:{names.input}")
        cli("replay", model, "--input", names.input, "--output", names.replayed, status=3)
        assert published(read_committed(secured.broker, names.replayed, 30)) == expected(card_model(), events)
        before("redrive")
        assert (
            "1 (invalid_json 1)"
            in cli("redrive", "--dead-letter", names.dead_letter, "--input", names.input).stdout
        )

    return run


@pytest.mark.parametrize("way", [way for way in WAYS if way != "named-plaintext"])
def test_every_command_works_with_every_login(log_in, tour, way):
    log_in(way)
    tour()


def test_training_and_grading_read_topics_with_only_the_right_to_read(secured, log_in, cli, names, tmp_path):
    rows = [{"id": n, "features": {"x": n % 10}, "label": int(n % 10 > 7)} for n in range(200)]
    verdicts = [{"id": n, "verdict": "fraud", "score": 1, "model": "m", "reasons": []} for n in range(200)]
    for topic, records in (names.input, rows), (names.output, verdicts):
        produce(secured.broker, create_topic(secured.broker, topic), keyed(records))
        secured.grant("watch", [("TOPIC", topic, "READ")])
    log_in("plain", sasl_username="watch")
    assert "Promoted" in cli("retrain", f"topic:{names.input}", "--registry", tmp_path, "--rounds", 5).stdout
    grades = cli(
        "evaluate", tmp_path, f"topic:{names.input}", "--verdicts", f"topic:{names.output}", "--json"
    )
    assert json.loads(grades.stdout)["precision"] == 0.2


def documented_rights(command, names):
    """The rows of the manual's table of ACLs."""
    kinds = {"Topic": "TOPIC", "Group": "GROUP", "TransactionalId": "TRANSACTIONAL_ID"}
    for kind, resources, operations in re.findall(
        rf"^\| `{command}` \| (\w+) \| (.+) \| (.+) \|$", DOCS.read_text(), re.M
    ):
        for resource in re.findall("`(.+?)`", resources):
            name = re.sub("^[A-Z_]+", lambda match: getattr(names, match[0].lower()), resource)
            for operation in operations.split(", "):
                yield kinds[kind], name, operation.replace("Configs", "_Configs").upper()


def test_the_documented_acls_are_enough(secured, log_in, tour, names):
    def become(command):
        rights = list(documented_rights(command, names))
        creating = [
            (kind, name, "CREATE")
            for kind, name, operation in rights
            if (kind, operation) == ("TOPIC", "WRITE")
        ]
        secured.grant(command, rights + creating)
        log_in("plain", sasl_username=command)

    tour(become, ["--repartition"])


@pytest.mark.parametrize(
    ("lacking", "message"), [("GROUP", "group"), ("TRANSACTIONAL_ID", "transactional id")]
)
def test_a_worker_names_the_acl_that_it_lacks(secured, log_in, start, names, tmp_path, lacking, message):
    for topic in names.input, names.output, names.dead_letter:
        create_topic(secured.broker, topic)
    secured.grant("worker", [right for right in documented_rights("worker", names) if right[0] != lacking])
    log_in("plain", sasl_username="worker")
    start("worker", saved(summary_model(), tmp_path), *names.worker).says(f"(?s)(?=.*ACL)(?=.*{message})")


def test_every_command_reports_a_wrong_password(log_in, cli, fraudscore, names, tmp_path):
    log_in("scram-sha-512", sasl_password="mistaken")
    model = saved(summary_model(), tmp_path)
    pl.DataFrame(transactions(3)).write_csv(tmp_path / "events.csv")
    for done in (
        fraudscore("worker", model, *names.worker, status=1),
        cli("send", tmp_path / "events.csv", "--topic", names.input, status=1),
        cli("watch", "--topic", names.output, status=1),
        cli("replay", model, "--input", names.input, "--output", names.replayed, status=1),
        cli("redrive", "--dead-letter", names.dead_letter, "--input", names.input, status=1),
    ):
        assert "refused the user name or password" in done.stderr and "mistaken" not in done.stderr


def test_a_worker_outlives_its_tokens_and_an_outage_of_their_provider(
    secured, log_in, start, names, tmp_path, monkeypatch
):
    (tmp_path / "provider.py").write_text(PROVIDER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    log_in("oauth", oauth_token_file=None, oauth_provider="provider:brief")
    create_topic(secured.broker, names.input, 2)
    worker, events = start("worker", saved(summary_model(), tmp_path), *names.worker).ready(), []

    def score_more():
        events.extend(more := summaries(20, first=len(events)))
        produce(secured.broker, names.input, keyed(more))
        read_committed(secured.broker, names.output, len(events))
        return (tmp_path / "issued").stat().st_size

    at_first = score_more()
    while score_more() < 2 * at_first:
        pass
    (tmp_path / "down").touch()
    worker.says("can't get an OAuth token from provider:brief")
    (tmp_path / "down").unlink()
    score_more()
    assert worker.stop() == 0
    assert published(read_committed(secured.broker, names.output)) == expected(summary_model(), events)
