import sys
from dataclasses import replace
from threading import Thread

import typer

from fraudscore.cli.options.data import Copy, Data, FileOptions, ModelPath, Sort, Warm
from fraudscore.cli.options.groups import expand
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.model.storage.registry import open_model
lazy from fraudscore.trainer.evaluation.scoring import score_file


@expand
def command(
    model: ModelPath,
    data: Data,
    options: FileOptions,
    warm: Warm = None,
    copy: Copy = None,
    sort: Sort = None,
) -> None:
    """Score a file, and print a verdict for each row as JSON lines."""
    source = replace(options.source(data), warm=tuple(warm or ()))
    scorer = Scorer(open_model(model), fields=source.fields, minor_units=source.minor_units, copy=copy or ())
    # Loading the compiled code frees the GIL, so it can share its time with the import of Polars.
    Thread(target=scorer.model.predict, args=([[0.0] * len(scorer.model.kind.names)],)).start()

    def write(lines: bytes) -> None:
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()

    if score_file(scorer, source, write, sort).bad:
        raise typer.Exit(3)
