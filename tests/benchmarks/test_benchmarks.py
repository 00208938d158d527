import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from benchmarks.agreement import check_verdicts
from benchmarks.backlog import Commit, steady_pace
from benchmarks.figures import Disagreement
from benchmarks.peers.exported import Reason, Verdict
from benchmarks.processes import ROOT
from benchmarks.topics import Kafka

FRAUD = Verdict("t1", "fraud", 0.9, "abc", [Reason("amount", 12.5, 2.0, "Why")])


@pytest.mark.parametrize(
    "change",
    [
        {"verdict": "not_fraud"},
        {"score": 0.9001},
        {"model": "abd"},
        {"reasons": []},
        {"reasons": [Reason("amount", 12.5, 2.0, "")]},
        {"reasons": [Reason("hour", 12.5, 2.0, "Why")]},
        {"reasons": [Reason("amount", None, 2.0, "Why")]},
        {"reasons": [Reason("amount", 12.5, 2.1, "Why")]},
    ],
)
def test_a_different_verdict_is_noticed(change):
    with pytest.raises(Disagreement, match="1 of 2 verdicts differ"):
        check_verdicts("peer", [(FRAUD, FRAUD), (replace(FRAUD, **change), FRAUD)])


def test_the_steady_pace_leaves_out_warming_and_the_idle_end():
    events = [10, 20, 30, *range(130, 1000, 100), 931]
    commits = [Commit(second, done, [second / 2]) for second, done in enumerate(events)]
    pace = steady_pace("peer", commits, [SimpleNamespace(peak_mb=1)])
    assert pace.rate.samples == [100] * 3
    assert pace.cpu_rate.samples == [200] * 3


def test_a_new_topic_is_served_at_once(broker):
    """Otherwise a first batch is retried, and can be overtaken. Many partitions widen the gap."""
    kafka = Kafka(broker)
    with kafka.topic(200) as topic:
        assert kafka.length(topic) == 0  # This raises if a partition's leader refuses.


def test_the_peers_still_give_the_products_verdicts(broker, tmp_path):
    """The Java and Python peers restate the card features, so a change to those must reach them too."""
    pytest.importorskip("xgboost", reason="the `peers` dependency group is not installed")
    options = ["--scale", "0.005", "--broker", broker, "--folder", tmp_path]
    command = [sys.executable, "-m", "benchmarks", "cards-simulated", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    figures = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert {"fraudscore over Kafka Streams", "fraudscore over Quix Streams"} <= {f["name"] for f in figures}
