from fraudscore.cli.options.data import ModelPath
from fraudscore.cli.options.output import Json
lazy from fraudscore.cli.views.model import as_json, as_lines, describe
lazy from fraudscore.model.storage.registry import open_model


def command(
    model: ModelPath,
    json: Json = False,
) -> None:
    """Show what a model holds, and how it was trained."""
    facts = describe(open_model(model))
    print(as_json(facts) if json else as_lines(facts))
