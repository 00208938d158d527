import json
from dataclasses import replace

import pytest

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.storage.model_file import save
from fraudscore.trainer import train
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.evaluation.scoring import score_file
from fraudscore.trainer.settings import Settings
from tests.files.samples import write_samples


@pytest.fixture
def saved(tmp_path):
    def save_as(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save_as


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """For each kind: a simulated CSV file's `Source`, a model trained on it, and the model's path."""
    folder, trained = tmp_path_factory.mktemp("samples"), {}
    for kind, source in write_samples(folder).items():
        settings = Settings(rounds=30, k=None if kind == "features" else 3, alert_rate=0.2)
        model = train(read_history(source), settings)
        save(model, folder / f"{kind}.model")
        trained[kind] = source, model, folder / f"{kind}.model"
    return trained


@pytest.fixture(scope="session")
def verdicts():
    """What `score` writes for a file."""

    def score(model, path, copy=(), **options):
        lines, source = [], replace(Source(path), **options)
        score_file(
            Scorer(model, fields=source.fields, minor_units=source.minor_units, copy=copy),
            source,
            lines.append,
        )
        return [json.loads(line) for line in b"".join(lines).splitlines()]

    return score
