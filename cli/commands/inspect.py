from fraudscore.cli.data_options import ModelPath
from fraudscore.cli.output_options import Json
lazy from fraudscore.cli.model_view import as_json, as_lines, describe
lazy from fraudscore.model.registry import open_model


def command(
    model: ModelPath,
    json: Json = False,
) -> None:
    """Show what a model holds, and how it was trained."""
    facts = describe(open_model(model))
    print(as_json(facts) if json else as_lines(facts))
