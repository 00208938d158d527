"""Run one scenario and print what it measured: python -m tests.faults kills"""

import argparse
import os
import tempfile
from pathlib import Path

from tests.faults.scenarios import SHORT
from tests.faults.scenarios.long import LONG
from tests.faults.stage import Stage
from tests.kafka.cluster import Cluster

parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
parser.add_argument("scenario", choices=[*LONG, *SHORT])
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--events", type=int, help="a long run's size, in place of its default")
options = parser.parse_args()
if options.events and options.scenario not in LONG:
    parser.error(f"--events is for {', '.join(LONG)}")

with tempfile.TemporaryDirectory() as folder, Stage(None, Path(folder), options.seed) as stage:
    stage.broker = (
        os.environ.get("FRAUDSCORE_TEST_BROKER", "").removesuffix("jars")
        or stage.enter_context(Cluster(stage.folder / "shared-kafka", java_options=("-Xmx1g",))).broker
    )
    size = [options.events] if options.events else []
    print((LONG | SHORT)[options.scenario](stage, *size) or "passed")
