import subprocess
import sys
import time
from pathlib import Path

import pytest

from fraudscore.model import ModelError, load
from fraudscore.model.decision.policy import Policy
from fraudscore.model.storage.registry import Registry
from tests.model.examples import summary_model

WRITER = """
import sys
from fraudscore.model.decision.policy import Policy
from fraudscore.model.storage.registry import Registry
from tests.model.examples import summary_model

for round in range(int(sys.argv[2])):
    with Registry(sys.argv[1]).locked() as registry:
        registry.promote(registry.add(summary_model(policy=Policy(round))))
    print(flush=True)
"""


def start_writer(folder, rounds):
    command = [sys.executable, "-c", WRITER, str(folder), str(rounds)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE)


def filled(folder, *thresholds):
    with Registry(folder).locked() as registry:
        for threshold in thresholds:
            registry.promote(registry.add(summary_model(policy=Policy(threshold))))
    return Registry(folder)


def test_rolling_back_retraces_the_promotions(tmp_path):
    with filled(tmp_path, 0.1, 0.2, 0.3).locked() as registry:
        registry.promote(registry.find("1"))
        assert load(tmp_path).policy.threshold == 0.1
        assert [registry.roll_back().number for _ in range(3)] == [3, 2, 1]
        with pytest.raises(ModelError, match="no earlier model"):
            registry.roll_back()
        assert registry.find(registry.entries()[1].hash[:8]).number == 2
    assert load(tmp_path).policy.threshold == 0.1


def test_a_damaged_or_swapped_file_is_not_promoted(tmp_path):
    with filled(tmp_path, 0.1, 0.2, 0.3).locked() as registry:
        first, second, third = registry.entries()
        second.path.replace(first.path)
        second.path.write_bytes(b"damaged")
        with pytest.raises(ModelError, match="not the one that its name says"):
            registry.promote(first)
        with pytest.raises(ModelError, match="damaged"):
            registry.roll_back()
        assert registry.current() == third


@pytest.mark.parametrize(
    ("pointer", "message"),
    [
        ("{", "damaged"),
        ('{"format_version": 1, "promoted": ["../../elsewhere.joblib"]}', "damaged"),
        ('{"format_version": 3, "promoted": {}}', "newer format"),
    ],
)
def test_a_bad_pointer_is_named(tmp_path, pointer, message):
    (tmp_path / "current.json").write_text(pointer)
    with pytest.raises(ModelError, match=message):
        load(tmp_path)


def test_two_writers_lose_no_entry(tmp_path):
    for writer in [start_writer(tmp_path, 15), start_writer(tmp_path, 15)]:
        writer.communicate()
        assert writer.returncode == 0
    assert [entry.number for entry in Registry(tmp_path).promoted()] == list(range(1, 31))


def test_killed_writers_leave_it_whole(tmp_path):
    for delay in (0.001, 0.004, 0.011):
        with start_writer(tmp_path, 10**6) as writer:
            writer.stdout.readline()
            time.sleep(delay)
            writer.kill()
        assert load(tmp_path).hash == Registry(tmp_path).current().hash
    registry = filled(tmp_path, 0.5)
    assert all(entry.load().hash == entry.hash for entry in registry.entries())
    assert not list(tmp_path.rglob("*.partial"))
