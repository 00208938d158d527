import logging
import os
import signal
import sys
from types import SimpleNamespace

import pytest

from fraudscore.cli.main import main
from fraudscore.model.storage.model_file import save
from tests.faults.process import Worker
from tests.kafka import jars, registry
from tests.kafka.clients import unique
from tests.kafka.fixtures import unavailable
from tests.kafka.secured import SecuredCluster
from tests.stream.worker.running import Pipeline


@pytest.fixture(scope="package")
def secured(kafka_jars, tmp_path_factory):
    with SecuredCluster(tmp_path_factory.mktemp("secured")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def registry_url(kafka_jars, tmp_path_factory):
    try:
        jars.fetch(registry.POM)
    except jars.Unavailable as error:
        unavailable(f"this test needs Apicurio Registry: {error}")
    with registry.apicurio(tmp_path_factory.mktemp("registry")) as url:
        yield url


@pytest.fixture
def gate(registry_url):
    with registry.Gate(registry_url) as opened:
        yield opened


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    """Whoever runs the tests may have set variables for a cluster of their own."""
    for name in list(os.environ):
        if name.startswith("FRAUDSCORE_") and name.split("_")[1] not in ("TEST", "REQUIRE", "DATASETS"):
            monkeypatch.delenv(name)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, which spares it the imports, and check its exit status."""
    log = logging.getLogger("fraudscore")

    def run(*arguments, status=0):
        on_sigterm = signal.getsignal(signal.SIGTERM)
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["fraudscore", *map(str, arguments)])
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", log.propagate)
            main()
        signal.signal(signal.SIGTERM, on_sigterm)
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return SimpleNamespace(stdout=out, stderr=err)

    return run


@pytest.fixture
def start(tmp_path):
    """Start a command in a process of its own, which is killed when the test ends."""
    started = []

    def run(*arguments):
        started.append(Worker(["fraudscore.cli", *arguments], tmp_path / f"{unique()}.log"))
        return started[-1]

    yield run
    for process in started:
        process.kill()


@pytest.fixture
def line(broker, new_topic, start, monkeypatch):
    """An input topic, names for the rest, and a way to start a worker on them. Commands get the broker."""
    monkeypatch.setenv("FRAUDSCORE_BROKER", broker)
    line = SimpleNamespace(input=new_topic("events", 3))
    line.output, line.dead, line.group = (new_topic(label, None) for label in ("verdicts", "dead", "group"))
    names = "--input", line.input, "--output", line.output, "--dead-letter", line.dead, "--group", line.group
    line.start_worker = lambda model, *options: start("worker", model, *names, "--metrics-port", 0, *options)
    return line


@pytest.fixture
def pipeline(broker, new_topic, tmp_path):
    return Pipeline(broker, new_topic, tmp_path, partitions=3)


@pytest.fixture
def saved(tmp_path):
    def write(model):
        save(model, tmp_path / f"{model.hash}.joblib")
        return tmp_path / f"{model.hash}.joblib"

    return write
