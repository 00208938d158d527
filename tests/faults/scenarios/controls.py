"""Workers that the harness must fail. Each passes until it is disturbed."""

import pickle
import shutil
import subprocess
import time
from functools import cache

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.storage.model_file import load
from tests.faults.process import ROOT
from tests.faults.rig import EXACT
from tests.faults.scenarios.brokers import TOO_SMALL_BYTES
from tests.faults.workload import summaries, transactions
from tests.kafka.jars import Unavailable


def plain_faust_repeats_after_a_kill(stage):
    rig, agent = _undisturbed_agent(stage)
    rig.feed(200)
    # It must die with verdicts published and their offsets not yet committed.
    while agent.running:
        time.sleep(0.3)
        agent.pause()
        time.sleep(0.5)
        agent.kill() if rig.ledger.answers.sum() > sum(rig.committed().values()) + 5 else agent.resume()
    tally = _outcome(rig, _agent(rig))
    assert tally.repeated, str(tally)
    return str(tally)


def plain_faust_loses_rejected_writes(stage):
    rig, agent = _undisturbed_agent(stage)
    rig.configure(rig.output, "max.message.bytes", TOO_SMALL_BYTES)
    rig.send(500)
    tally = _outcome(rig, agent)
    assert tally.lost, str(tally)
    return str(tally)


def forgotten_state_changes_verdicts(stage):
    rig = stage.rig(transactions, 4000)
    rig.send(2000)
    rig.worker(fault="forget-state")
    rig.check()
    rig.send(2000)
    rig.worker(fault="forget-state")
    tally = rig.settle()
    assert tally.wrong > 1000, str(tally)
    return str(tally)


@cache
def _faust_python():
    if not shutil.which("uv"):
        raise Unavailable("the plain Faust agent has an environment of its own, and uv is not installed")
    script = "--script", ROOT / "tests/faults/plain_faust.py"
    subprocess.run(["uv", "sync", "--quiet", *script], check=True)
    return subprocess.check_output(["uv", "python", "find", *script], text=True).strip()


def _agent(rig):
    """Its answers are ours: for each event's bytes, the verdict or the reason for a dead letter."""
    scorer, values = Scorer(load(rig.workload.model)), rig.workload.events["value"].to_list()
    events = scorer.decode(values)
    verdicts = scorer.score(events)
    lines = dict(zip((values[row] for row in verdicts.rows), verdicts.json_lines().splitlines(), strict=True))
    reasons = {values[row]: problem.reason.encode() for row, problem in events.problems.items()}
    (answers := rig.folder / "answers.pickle").write_bytes(pickle.dumps((lines, reasons)))
    return rig.worker(program=("tests.faults.plain_faust", answers), python=_faust_python())


def _undisturbed_agent(stage):
    rig = stage.rig(summaries, 30_000, partitions=1, output_partitions=1)
    rig.send(500)
    agent = _agent(rig)
    rig.answered()
    assert rig.ledger.tally(rig.due) == EXACT
    return rig, agent


def _outcome(rig, agent):
    rig.drain()
    agent.kill()
    return rig.settle()
