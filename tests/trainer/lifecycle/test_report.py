import json
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from fraudscore.trainer.report.judged import told_apart


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


SECTIONS = {"Clusters", "Precision against recall", "Calibration", "Thresholds", "Top alerts"}


def test_the_page_has_every_part_and_the_figures_of_evaluate(fraudscore, history, first_registry, tmp_path):
    done = fraudscore("evaluate", first_registry, history.all, "--json", "--report", tmp_path / "page.html")
    figures, page = json.loads(done.stdout), Page(tmp_path / "page.html")
    assert SECTIONS | {"What each feature adds to the score"} <= set(page.texts)
    assert page.texts[page.texts.index("average precision") - 1] == f"{figures['average_precision']:.3f}"
    own = next(at for at, text in enumerate(page.texts) if text.endswith("(the model's)"))
    assert (page.texts[own + 1], page.texts[own + 3]) == (f"{figures['alerts']:,}", f"{figures['caught']:,}")
    assert not set(page.texts) & set(history.frame["card"])
    assert not page.attributes & {"src", "href"}


@pytest.mark.parametrize("command", [("train", "--out"), ("retrain", "--registry")])
def test_training_writes_one(fraudscore, history, tmp_path, command):
    options = (*history.options, "--rounds", 30, "--report", tmp_path / "page.html")
    fraudscore(command[0], history.all, command[1], tmp_path / "model", *options)
    assert set(Page(tmp_path / "page.html").texts) >= SECTIONS


@pytest.mark.parametrize("detector", ["stumps", "pca"])
def test_users_text_stays_text(fraudscore, tmp_path, detector):
    markup, random = '"><script>alert(1)</script>', np.random.default_rng(0)
    size = random.normal(size=600)
    table = {
        "id": [f"{markup}{row}" for row in range(600)],
        markup: size,
        "noise": random.normal(size=600),
        "shop": np.where(size + random.normal(size=600) > 0, "<img>", "<a>"),
        "label": (size > 1).astype(int),
    }
    pl.DataFrame(table).write_parquet(tmp_path / "data.parquet")
    options = ("--out", tmp_path / "model", "--detector", detector, "--report", tmp_path / "page.html")
    fraudscore("train", tmp_path / "data.parquet", *options)
    page = Page(tmp_path / "page.html")
    assert markup in page.texts
    assert not page.tags & {"script", "img", "a"}


def test_scores_near_one_are_told_apart():
    scores = [1.0, 0.99996, 0.99991, 0.47584, 0.0012341, 0.0012344]
    assert told_apart(scores) == ["1", "0.99996", "0.9999", "0.476", "0.0012341", "0.0012344"]
    assert told_apart([0.99996]) == ["0.99996"]
