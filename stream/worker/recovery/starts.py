"""Where each partition goes on: at the group's offset, or else where its verdicts end, or else at --start."""

import logging
from collections.abc import Mapping, Sequence

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import EARLIEST, Group, Position, committed, list_offsets
from fraudscore.stream.worker.bookmarks import Bookmark, read_bookmarks
from fraudscore.stream.worker.committer import Committer, Note
from fraudscore.stream.worker.context import WorkerContext

log = logging.getLogger(__name__)

RESET = "stop every worker, and set the group's offsets with kafka-consumer-groups.sh --reset-offsets"


class Starts:
    """Load the topic's card state first, since that too shows how far the group has come."""

    def __init__(
        self, context: WorkerContext, cluster: Cluster, group: Group, committer: Committer, topic: str
    ) -> None:
        self._context, self._cluster, self._group, self._committer = context, cluster, group, committer
        self._settings, self._topic, self._id = context.settings, topic, committer.topic_ids[topic]
        self._is_input = topic == self._settings.input
        self._seen_ids = context.input_ids if self._is_input else set()
        self._seen_ids.add(self._id)

    async def find(self, partitions: Sequence[int], found: Mapping[int, Position]) -> dict[int, int]:
        notes = {partition: Note.of(at) for partition, at in found.items()}
        starts = {p: at.offset for p, at in found.items() if self._is_current(notes[p])}
        live_from = {partition: notes[partition].live_from for partition in starts}
        firsts = await list_offsets(self._cluster, self._topic, partitions, EARLIEST)
        if missing := [partition for partition in partitions if partition not in starts]:
            bookmarks = await self._bookmarks()
            ids = {each.topic_id for each in bookmarks.values()} | self._seen_ids
            replaced = bool(ids - {None, self._id})
            bookmarks = {
                p: bookmarks[p] for p in missing if p in bookmarks and bookmarks[p].topic_id == self._id
            }
            starts |= self._where_verdicts_end(missing, bookmarks)
            live_from |= {partition: bookmark.live_from for partition, bookmark in bookmarks.items()}
            if unread := [partition for partition in missing if partition not in starts]:
                wanted = await self._first_wanted(unread, replaced)
                live_from |= wanted
                # What precedes the start must still be regrouped, to warm its cards.
                starts |= {
                    p: firsts[p] if self._settings.repartition else max(at, firsts[p])
                    for p, at in wanted.items()
                }
        if self._is_input and self._settings.repartition:
            self._committer.live_from |= live_from
        for partition, offset in starts.items():
            if offset < firsts[partition]:
                self._report_loss(partition, offset, firsts[partition])
        return {partition: max(starts[partition], firsts[partition]) for partition in partitions}

    def _is_current(self, note: Note) -> bool:
        """Kafka drops the offsets of a topic that is deleted, but not a commit that comes just after."""
        if note.topic_id not in (None, *self._seen_ids):
            raise FraudscoreError(
                f"the offsets of group {self._group.name} were committed in another topic named "
                f"{self._topic}, since deleted or on another cluster. To say where to go on, {RESET}"
            )
        return note.topic_id in (None, self._id)

    async def _bookmarks(self) -> dict[int, Bookmark]:
        if not self._context.bookmarked:
            return {}
        found = await read_bookmarks(self._cluster, self._settings.bookmark_topic)
        return {partition: bookmark for (topic, partition), bookmark in found.items() if topic == self._topic}

    def _where_verdicts_end(
        self, missing: Sequence[int], bookmarks: Mapping[int, Bookmark]
    ) -> dict[int, int]:
        states = self._committer.states if self._topic == self._settings.scored_topic else {}
        checkpoints = {p: at.offset for p in missing if p in states and (at := states[p].checkpoint)}
        ends = checkpoints | {p: max(mark.offset, checkpoints.get(p, 0)) for p, mark in bookmarks.items()}
        lost = f"the offsets of group {self._group.name} in topic {self._topic} have expired or been deleted"
        unsure = {p: mark.offset for p, mark in bookmarks.items() if not mark.exact and p not in checkpoints}
        if unsure and self._settings.exactly_once:
            places = ", ".join(f"{offset} in partition {partition}" for partition, offset in unsure.items())
            raise FraudscoreError(
                f"{lost}, and its last worker was cut off while scoring. Its verdicts end within about "
                f"a second's events after offset {places}. To go on, {RESET}"
            )
        if ends:
            log.warning("%s. Partitions %s go on from where their verdicts end", lost, sorted(ends))
        return ends

    async def _first_wanted(self, partitions: Sequence[int], replaced: bool) -> dict[int, int]:
        """For partitions that the group has never read."""
        if replaced:
            log.error(
                "topic %s was deleted and made anew, and partitions %s are scored from their beginning. "
                "Events that were waiting in the old topic have no verdict",
                self._topic, list(partitions),
            )  # fmt: skip
        if replaced or not self._is_input:
            return dict.fromkeys(partitions, 0)
        if not self._context.bookmarked and self._context.output_used:
            await self._require_some_offset()
        return {partition: self._context.starts.get(partition, 0) for partition in partitions}

    async def _require_some_offset(self) -> None:
        """With no bookmarks, a group that has lost its offsets looks like a new one."""
        everywhere = range(await self._cluster.partition_count(self._topic))
        if not await committed(self._cluster, self._group, self._topic, everywhere, stable=False):
            raise FraudscoreError(
                f"group {self._group.name} has no offsets, but topic {self._settings.output} may hold its "
                f"verdicts. If the group is new, let it use the topic {self._settings.bookmark_topic}. "
                f"If not, {RESET}"
            )

    def _report_loss(self, partition: int, offset: int, first: int) -> None:
        self._context.monitor.skipped(first - offset)
        log.error(
            "topic %s, partition %d: offsets %d to %d left retention unscored, and have no verdict",
            self._topic, partition, offset, first - 1,
        )  # fmt: skip
