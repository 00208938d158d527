import json
from typing import Annotated, Literal

import typer

from fraudscore.cli.options.data import Copy, Fields, ModelPath, parse_fields
lazy from fraudscore.model.decision.schema import event_schema, verdict_schema
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.model.storage.registry import open_model


def command(
    model: ModelPath,
    of: Annotated[Literal["event", "verdict"] | None, typer.Option(help="Print this schema alone.")] = None,
    field: Fields = None,
    copy: Copy = None,
) -> None:
    """Print the JSON Schemas of a model's events and verdicts."""
    scorer = Scorer(open_model(model), fields=parse_fields(field), copy=copy or ())
    schemas = {"event": event_schema(scorer), "verdict": verdict_schema(scorer)}
    print(json.dumps(schemas[of] if of else schemas, indent=2))
