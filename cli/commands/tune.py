from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fraudscore.cli.options.data import LabelOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
from fraudscore.cli.options.training import PolicyOptions
from fraudscore.model.errors import FraudscoreError, UsageError
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.decision.rules import extra_fields
lazy from fraudscore.model.decision.rules_file import read_rules
lazy from fraudscore.model.storage.registry import Registry
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.dataset.rule_fields import rules_for
lazy from fraudscore.trainer.lifecycle import tuning
lazy from fraudscore.trainer.lifecycle.succession import released
lazy from fraudscore.trainer.settings import Settings

MEANINGS = {
    "events": "those newer than the model's training data, if there are any",
    "alerts": "reviews and blocks, by the score or a rule, among all the events",
    "alert_rate": "alerts, as a share of all the events",
    "reviews_per_day": "alerts that aren't blocked",
    "labelled": "the events that the figures below are of",
    "precision": "caught, as a share of the alerts that have a label",
    "recall": "caught, as a share of the frauds",
    "cost": "the fraud let through, and the reviews and false blocks at your prices",
}


@expand
def command(
    registry: Annotated[Path, Argument(metavar="DIR", help="The registry.")],
    data: DataOrTopic,
    policy: PolicyOptions,
    files: LabelOptions,
    topics: TopicOptions,
    no_block: Annotated[bool, Option("--no-block", help="Drop the block threshold, and so actions.")] = False,
    reset: Annotated[bool, Option("--reset", help="Let the next retrain forget earlier tuning.")] = False,
    apply: Annotated[bool, Option("--apply", help="Make the change. Without this it is only shown.")] = False,
    json: Json = False,
) -> None:
    """Change thresholds or rules without training, after showing what that does to recent data."""
    if policy == PolicyOptions() and not (no_block or reset):
        raise UsageError("name a change, such as --threshold, --alert-rate, --block-threshold or --rules")
    if no_block and (policy.block_threshold is not None or policy.block_rate or policy.false_block_cost):
        raise UsageError("--no-block contradicts the block threshold that was given")
    models = Registry(registry)
    entry, current = models.required(pointer := models.pointer()), models.in_force(pointer)
    rules = rules_for(read_rules(policy.rules), current) if policy.rules else None
    # The detector decides only what range a threshold may have.
    wanted = Settings(**vars(policy), detector=current.detector.name.replace("rules", "stumps"))
    source = topics.with_topics(files.source(data))
    history = read_history(source, current, extra_fields(rules or (), current.kind))
    recent = tuning.Recent.of(current, history)
    changed = tuning.tuned(released(current) if reset else current, recent, wanted, rules, not no_block)
    before, after = recent.figures(current, wanted), recent.figures(changed, wanted)
    if not json:
        rows = [
            {"figure": name.replace("_", " "), "now": before[name], "changed": after[name]} for name in before
        ]
        print(as_table([row | {"": MEANINGS.get(name, "")} for row, name in zip(rows, before, strict=True)]))
    if apply:
        with models.locked() as writer:
            if writer.pointer() != pointer:
                raise FraudscoreError(
                    "the model or the rules changed meanwhile, so nothing was done: run this again"
                )
            entry = writer.add(tuning.noted(changed, f"entry {entry.number}, tuned"))
            writer.promote(entry, rules)
    if json:
        print(
            as_json(
                {"before": before, "after": after, "applied": apply, "entry": entry.number}
                | {"findings": history.findings}
            )
        )
    else:
        print(f"\nCurrent: {entry}." if apply else "\nNothing was changed. Add --apply to make this change.")
