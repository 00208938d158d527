from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from fraudscore.cli.options.data import FileOptions, Warm, parse_fields
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions, Since, Until, VerdictFormat
from fraudscore.cli.options.output import Json
lazy from fraudscore.cli.options.warm_files import history_reader
lazy from fraudscore.cli.views import replay as replay_view
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.model.storage.registry import open_model
lazy from fraudscore.stream.kafka.ranges import Bounds
lazy from fraudscore.stream.replay.run import Replay, replay
lazy from fraudscore.stream.waiting import run_interruptibly


@expand
def command(
    *,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, or a registry.")],
    topic: Annotated[
        str, typer.Option("--input", envvar="FRAUDSCORE_INPUT", metavar="TOPIC", help="The topic of events.")
    ],
    since: Since = None,
    until: Until = None,
    output: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="A topic for the verdicts, which holds no live ones.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .jsonl or .parquet file for them.")
    ] = None,
    dead_letter: Annotated[
        str | None,
        typer.Option(metavar="TOPIC", help="With --output, a topic for events that can't be scored."),
    ] = None,
    verdict_format: VerdictFormat = "json",
    compare: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Report which verdicts this second model would change."),
    ] = None,
    changes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every changed verdict here, as JSON lines.")
    ] = None,
    copy: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Carry an event's field into its verdict. Repeatable."),
    ] = None,
    warm: Warm = None,
    repartition: Annotated[
        bool, typer.Option("--repartition", help="The topic is not keyed by card.")
    ] = False,
    partitioner: Annotated[
        Literal["java", "librdkafka"] | None,
        typer.Option(help="How producers hash keys. By default, detected."),
    ] = None,
    as_json: Json = False,
    files: FileOptions,
    kafka: KafkaOptions,
) -> None:
    """Score a range of a topic with any model, leaving the live group alone."""
    connection, bounds, fields = kafka.connection(), Bounds.parse(since, until), parse_fields(files.field)
    scorer_of = partial(Scorer, fields=fields, minor_units=files.minor_units, copy=copy or ())
    scorer = scorer_of(open_model(model))
    # As in a worker, --minor-units describes the stream, and files of history keep the model's unit.
    warm_options = replace(files, minor_units=None)
    job = Replay(
        connection=connection,
        input=topic,
        scorer=scorer,
        fields=fields,
        bounds=bounds,
        output=output,
        dead_letter=dead_letter,
        avro=verdict_format == "avro" and output is not None,
        out=out,
        against=scorer_of(open_model(compare)) if compare else None,
        changes=changes,
        repartition=repartition,
        partitioner=partitioner,
        read_history=history_reader(warm, warm_options, scorer.model) if warm else None,
    )
    outcome = run_interruptibly(replay(job))
    print(replay_view.as_json(outcome) if as_json else replay_view.as_text(job, outcome))
    raise typer.Exit(3 if outcome.bad else 0)
