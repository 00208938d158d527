import os
import signal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
lazy import asyncio

import typer

from fraudscore.cli.options.data import FileOptions, parse_fields
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions, VerdictFormat
lazy from fraudscore.cli.options.warm_files import history_reader
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.stream.kafka.avro.codec import Codec
lazy from fraudscore.stream.monitoring.logs import configure_logs
lazy from fraudscore.stream.monitoring.monitor import Monitor
lazy from fraudscore.stream.monitoring.server import serving
lazy from fraudscore.stream.worker.agent.app import run
lazy from fraudscore.stream.worker.context import WorkerContext
lazy from fraudscore.stream.worker.models.live import Models
lazy from fraudscore.stream.worker.models.preflight import group_history
lazy from fraudscore.stream.worker.settings import Settings, parse_start


def _option(name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    variable = "FRAUDSCORE_" + name.partition("/")[0].upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=text, **limits)


@expand
def command(
    *,
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL_OR_REGISTRY",
            envvar="FRAUDSCORE_MODEL",
            help="A model file, or a registry, whose promoted models are taken up without a restart.",
        ),
    ],
    input: Annotated[str, _option("input", "TOPIC", "The events.")],
    output: Annotated[str, _option("output", "TOPIC", "For verdicts. It is created if missing.")],
    dead_letter: Annotated[str, _option("dead-letter", "TOPIC", "For events that can't be scored.")],
    group: Annotated[str, _option("group", "NAME", "Workers with the same name share the partitions.")],
    start: Annotated[
        str, _option("start", "WHERE", "Where a new group begins: earliest, latest, an ISO time or offset:N.")
    ] = "earliest",
    guarantee: Annotated[
        Literal["exactly-once", "at-least-once"],
        _option("guarantee", None, "at-least-once needs no transactions, and may repeat a verdict."),
    ] = "exactly-once",
    field: Annotated[
        list[str] | None, _option("field", "ROLE=NAME", "The stream's own field, such as card=payment.token.")
    ] = None,
    minor_units: Annotated[
        bool | None,
        _option(
            "minor-units/--major-units",
            None,
            "Whether amounts are in cents and the like. By default, as trained, and checked.",
        ),
    ] = None,
    copy: Annotated[
        list[str] | None, _option("copy", "FIELD", "Carry an event's field into its verdict.")
    ] = None,
    verdict_format: VerdictFormat = "json",
    shadow: Annotated[
        Path | None, _option("shadow", "MODEL", "Also score with this model, and count its disagreements.")
    ] = None,
    warm: Annotated[
        list[Path] | None,
        _option("warm", "FILE", "Earlier transactions that give a new group's cards their history."),
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        _option("dates", None, "How --warm files write 01/02/2026."),
    ] = None,
    encoding: Annotated[
        str | None, _option("encoding", "NAME", "The encoding of --warm files, such as cp1252.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, _option("decimal", None, "The decimal mark of --warm files.")
    ] = None,
    repartition: Annotated[
        bool,
        _option("repartition", None, "Regroup transactions by card, for a topic that is keyed otherwise."),
    ] = False,
    partitioner: Annotated[
        Literal["java", "librdkafka"] | None,
        _option("partitioner", None, "How producers place cards. By default, the first events show it."),
    ] = None,
    session_timeout: Annotated[
        float, _option("session-timeout", "SECONDS", "How long the group waits for a silent worker.", min=1)
    ] = 8,
    metrics_host: Annotated[
        str, _option("metrics-host", "HOST", "Where /metrics, /healthz and /readyz listen.")
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        _option("metrics-port", "N", "By default, the first free one from 9464.", min=0, max=65535),
    ] = None,
    stall_seconds: Annotated[
        float, _option("stall-seconds", "SECONDS", "How long without progress fails /healthz.", min=1)
    ] = 60,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option("log-level", None, "The least that is logged.")
    ] = "info",
    log_format: Annotated[
        Literal["text", "json"], _option("log-format", None, "The form of a log line.")
    ] = "text",
    kafka: KafkaOptions,
) -> None:
    """Score a topic: each event becomes one verdict or one dead letter."""
    # Until the worker joins its group it has nothing to commit. A container's first process would ignore
    # a signal that has no handler.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: os._exit(0))

    configure_logs(log_level, as_json=log_format == "json")
    settings = Settings(
        connection=kafka.connection(),
        input=input,
        output=output,
        dead_letter=dead_letter,
        group=group,
        exactly_once=guarantee == "exactly-once",
        start=parse_start(start),
        repartition=repartition,
        partitioner=partitioner,
        session_seconds=session_timeout,
    )
    monitor = Monitor(stall_seconds)
    scorer_for = partial(Scorer, fields=parse_fields(field), minor_units=minor_units, copy=copy or ())
    models = Models(model, shadow, scorer_for, monitor, lambda: asyncio.run(group_history(settings)))
    codec = Codec(
        settings.connection.registry, output if verdict_format == "avro" else None, topic=settings.input
    )
    files = FileOptions(field=field, dates=dates, decimal=decimal, encoding=encoding)
    history = history_reader(warm, files, models.scorer.model, monitor.progressed) if warm else None
    with serving(monitor, metrics_host, metrics_port):
        run(WorkerContext(settings, models, codec, monitor, history))
