"""Who leads the partitions that a transaction may touch, as its own coordinator sees it."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from aiokafka.client import CoordinationType
from aiokafka.protocol.coordination import FindCoordinatorRequest

from fraudscore.stream.kafka.wire.cluster import Cluster, check
from fraudscore.stream.kafka.wire.topic_requests import TopicFacts
from fraudscore.stream.kafka.wire.writer import Place
from fraudscore.stream.waiting import together


@dataclass(frozen=True, slots=True)
class Leaders:
    """Two of these differ if a partition lost its leader between them, even if it has the same one again."""

    epochs: dict[Place, int]
    faults: dict[str, int]  # Kafka's error code for each topic, partition or group that has no leader.
    # Whether a partition can lose its leader between one request and the next, while the coordinator goes on.
    fragile: bool = field(compare=False)
    seen_at: float = field(compare=False)

    @classmethod
    async def find(
        cls, cluster: Cluster, transaction: str, topics: Collection[str], group: str | None
    ) -> Leaders:
        requests = [TopicFacts(*topics)]
        requests += [FindCoordinatorRequest(group, CoordinationType.GROUP)] if group else []
        answer, *coordinators = await together(
            cluster.ask_coordinator(CoordinationType.TRANSACTION, transaction, each) for each in requests
        )
        facts, epochs, lone = answer.to_object(), {}, False
        codes = {f"group {group}": coordinator.error_code for coordinator in coordinators}
        for topic in facts["topics"]:
            codes[f"topic {topic['topic']}"] = topic["error_code"]
            for row in topic["partitions"]:
                epochs[topic["topic"], row["partition"]] = row["leader_epoch"]
                lone = lone or len(row["in_sync"]) < 2
                if row["leader"] < 0:
                    codes[f"topic {topic['topic']}, partition {row['partition']}"] = row["error_code"]
        faults = {name: code for name, code in codes.items() if code}
        return cls(epochs, faults, lone and len(facts["brokers"]) > 1, time.monotonic())

    def require(self) -> None:
        for name, code in self.faults.items():
            check(f"find the leader of {name}", code)
