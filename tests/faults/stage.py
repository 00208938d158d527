"""What a scenario is given, so that pytest and the command line can both run it."""

from contextlib import ExitStack

from tests.faults.rig import Rig
from tests.kafka.cluster import Cluster


class Stage(ExitStack):
    def __init__(self, broker, folder, seed=0):
        super().__init__()
        self.broker, self.folder, self.seed = broker, folder, seed

    def rig(self, make, count=60_000, *, broker=None, shape=None, folder="", **options):
        """`make` is `summaries` or `transactions`, and `shape` holds its further arguments.

        A scenario with two rigs gives each a `folder`.
        """
        (home := self.folder / folder).mkdir(exist_ok=True)
        workload = make(home, count, self.seed, **(shape or {}))
        return self.enter_context(Rig(broker or self.broker, home, workload, **options))

    def cluster(self, **options):
        """Brokers of the scenario's own, which it may stop."""
        return self.enter_context(Cluster(self.folder / "kafka", **options))
