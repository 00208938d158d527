from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import LabelOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.model.storage.registry import Registry
lazy from fraudscore.trainer.lifecycle.refreshing import refresh


@expand
def command(
    registry: Annotated[Path, typer.Argument(metavar="DIR", help="The registry.")],
    data: DataOrTopic,
    files: LabelOptions,
    topics: TopicOptions,
    json: Json = False,
) -> None:
    """Update the current model's known fraud by location and entity, without training."""
    entry, changed = refresh(Registry(registry), topics.with_topics(files.source(data)))
    as_of = entry.load().kind.describe()["location_history_as_of"]
    if json:
        print(as_json({"refreshed": changed, "model": entry.hash, "entry": entry.number, "as_of": as_of}))
    else:
        print(f"Known fraud is {'now' if changed else 'already'} as of {as_of}. Current: {entry}.")
