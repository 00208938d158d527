import logging
from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import LabelOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
from fraudscore.model.errors import FraudscoreError
lazy from fraudscore.cli.views import rules as view
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.model.decision.card_lists import personal_fields
lazy from fraudscore.model.decision.rules.rule import extra_fields, list_names
lazy from fraudscore.model.decision.rules_file import read_rules
lazy from fraudscore.model.storage.list_files import ListFolder
lazy from fraudscore.model.storage.registry import Registry
lazy from fraudscore.model.storage.rule_sets import under
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.dataset.rule_fields import (
    rules_for,
    warn_of_absent_fields,
    warn_of_strange_fields,
)
lazy from fraudscore.trainer.lifecycle.rule_trials import try_rules

log = logging.getLogger(__name__)

command = typer.Typer(help="Set, show and test the rules of a registry.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The registry.")]


@command.command("set")
def set_rules(
    folder: Folder, file: Annotated[Path, typer.Argument(metavar="FILE", help="All the rules, in TOML.")]
) -> None:
    """Replace the rules in force. Workers take them up within a second, and they outlive any model."""
    written = read_rules(file)
    Registry(folder).required()
    with Registry(folder).locked() as registry:
        entry = registry.required()
        model = entry.load()
        rules = rules_for(written, model)
        warn_of_strange_fields(rules, model)
        for name in list_names(rules):
            if not ListFolder(folder, name).numbers():
                log.warning("the list %s doesn't exist yet, so it is empty", name)
        try:
            before = registry.rule_set()
        except FraudscoreError as error:  # This is how damaged rules are replaced.
            log.warning("the rules that are replaced couldn't be read: %s", error)
            before = None
        registry.promote(entry, rules)
        print(view.change(before.rules if before else (), rules))
        print(f"Verdicts now name the model {under(model, rules).hash}.")


@command.command()
def show(folder: Folder, json: Json = False) -> None:
    """Show the rules in force, in their order and with cards, emails and addresses masked."""
    model = Registry(folder).in_force()
    rules = [view.facts(rule, personal_fields(model.kind, model.fields)) for rule in model.policy.rules]
    print(as_json({"model": model.hash, "rules": rules}) if json else view.as_toml(rules))


@command.command()
@expand
def test(
    folder: Folder,
    data: DataOrTopic,
    files: LabelOptions,
    topics: TopicOptions,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The rules to try. By default, those in force.")
    ] = None,
    json: Json = False,
) -> None:
    """Show what each rule would have done on past events. Nothing is changed."""
    current = Registry(folder).in_force()
    tried = under(current, rules_for(read_rules(rules), current)) if rules else current
    extras = extra_fields(tried.policy.rules, tried.kind)
    history = read_history(topics.with_topics(files.source(data)), current, extras)
    warn_of_absent_fields(tried.policy.rules, tried.kind, history)
    results = try_rules(tried, current, history)
    print(as_json(results | {"findings": history.findings}) if json else view.trial(results))
