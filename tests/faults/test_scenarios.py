"""The short scenarios, on real Kafka. They mostly wait on timeouts, so a few run at a time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.scenarios import SHORT
from tests.faults.stage import Stage
from tests.kafka import jars
from tests.kafka.fixtures import unavailable

AT_A_TIME = 3
# Each of these has a near relative that isn't marked slow.
SLOW = {
    "abort_that_takes_a_commit_with_it",
    "broker_that_freezes",
    "ever_new_cards",
    "takeover_with_no_leader",
}


def play(name, broker, folder):
    with Stage(broker, folder) as stage:
        SHORT[name](stage)


@pytest.fixture(scope="module")
def outcomes(request, broker, tmp_path_factory):
    chosen = [item.callspec.params["name"] for item in request.session.items if item.path == request.path]
    pool = ThreadPoolExecutor(AT_A_TIME)
    yield {name: pool.submit(play, name, broker, tmp_path_factory.mktemp(name)) for name in chosen}
    pool.shutdown(cancel_futures=True)


@pytest.mark.timeout(900)  # A scenario shares the processor with the others, and has time limits of its own.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow if name in SLOW else ()) for name in SHORT]
)
def test_the_worker_withstands(outcomes, name):
    try:
        outcomes[name].result()
    except jars.Unavailable as error:
        unavailable(f"this scenario needs more than the shared broker: {error}")
