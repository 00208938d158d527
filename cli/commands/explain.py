import codecs
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from fraudscore.cli.options.data import FileOptions, ModelPath
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json
from fraudscore.cli.options.topics import TopicOptions, topic_of
from fraudscore.model.errors import UsageError
lazy from fraudscore.cli.topic_history import TopicHistory
lazy from fraudscore.cli.views.model import as_json, as_lines
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.files import arrivals, read_events
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.model.events.batch import Events
lazy from fraudscore.model.storage.registry import open_model
lazy from fraudscore.stream.kafka.ranges import Bounds, read_records
lazy from fraudscore.trainer.evaluation.explaining import decode_event, explain, find_event

log = logging.getLogger(__name__)


@expand
def command(
    model: ModelPath,
    event: Annotated[
        str,
        typer.Argument(
            metavar="EVENT",
            help="An event as JSON, a file that holds one, - for standard input, or an id in the history.",
        ),
    ],
    files: FileOptions,
    topics: TopicOptions,
    history: Annotated[
        list[Path] | None,
        typer.Option(
            "--history", "--warm", metavar="FILE", help="Past events. Repeatable; the last may be topic:NAME."
        ),
    ] = None,
    repartition: Annotated[
        bool, typer.Option("--repartition", help="As the worker's. The topic shows whether it is needed.")
    ] = False,
    json: Json = False,
) -> None:
    """Show every feature's value and contribution for one event."""
    source = files.source(Path())
    scorer = Scorer(open_model(model), fields=source.fields, minor_units=source.minor_units)

    files_before, topic = list(history or ()), None
    if history and (name := topic_of(history[-1])):
        bounds = Bounds.parse(topics.since, topics.until)
        topic = TopicHistory(partial(read_records, topics.connection(), name, bounds), scorer)
        files_before.pop()

    def in_files() -> Iterator[Events]:
        if files_before:
            every = replace(source, warm=files_before[:-1], data=files_before[-1])
            every = every if topic else topics.with_topics(every)
            for warm in (True, False):
                yield from arrivals(read_events(every, scorer, warm=warm), "the history").batches

    text = _event_text(event)
    if text is None and not history:
        raise UsageError("EVENT is neither JSON nor a file; to find it by its id, pass --history")
    if text is None and Path("-") in (history or ()):
        raise UsageError("finding an event by its id reads the history twice, so it can't be standard input")
    if scorer.model.kind.keeps_cards and not history:
        log.warning("without --history, the card is taken to be new")
    given = None if text is None else decode_event(scorer, text)
    found, arrived = (topic and topic.find(event if given is None else given.ids[0])) or (None, -1)
    if arrived >= 0:
        scorer.model.policy.lists.now = arrived
    chosen = given or found or find_event(event, in_files)
    facts = explain(scorer, chosen, lambda: chain(in_files(), topic.events(chosen) if topic else ()))
    print(as_json(facts) if json else _as_text(facts))


def _event_text(event: str) -> bytes | None:
    """The event's JSON, or None if `event` is an id."""
    if event.lstrip().startswith("{"):
        return os.fsencode(event)
    if event != "-" and not os.path.exists(event):
        return None
    return (sys.stdin.buffer.read() if event == "-" else Path(event).read_bytes()).removeprefix(
        codecs.BOM_UTF8
    )


def _as_text(facts: dict[str, Any]) -> str:
    head = {name: value for name, value in facts.items() if name not in ("features", "reasons")}
    return f"{as_lines(head | {'id': str(facts['id'])})}\n\n{as_table(facts['features'])}"
