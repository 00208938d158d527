from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import DataOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json, Report
from fraudscore.cli.options.output_check import check_output
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
from fraudscore.cli.options.training import TrainingOptions
lazy from fraudscore.cli.views.model import as_json, as_lines, describe
lazy from fraudscore.model.storage.model_file import save
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.fitting.training import check_settings, train_and_judge
lazy from fraudscore.trainer.metrics.figures import evaluate
lazy from fraudscore.trainer.report.page import write_report

OF_DETECTOR = ("detector", "rounds", "depth", "trees", "params", "fitted_rows", "holds_training_rows")
SHOWN = ("model", "kind", "k", *OF_DETECTOR, "threshold", "block_threshold", "rows", "frauds")
HELD_OUT = ("accuracy", "precision", "recall", "roc_auc", "average_precision")
REPORT_NOTE = "The figures are of held-out rows, each scored by a fit that had not seen it."
FITTED_NOTE = "No rows were held out. The figures are of the training rows, and so flatter the model."


@expand
def command(
    data: DataOrTopic,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    training: TrainingOptions,
    files: DataOptions,
    topics: TopicOptions,
    report: Report = None,
    json: Json = False,
) -> None:
    """Train a model on labelled history. What isn't given is picked on held-out rows."""
    settings = training.settings()
    check_settings(settings)
    inputs = [data, files.locations, files.rates, training.rules, *(files.labels or ()), *(files.warm or ())]
    check_output(out, inputs)
    check_output(report, [*inputs, out])
    history = read_history(topics.with_topics(files.source(data)), extras=settings.rule_fields())
    trained = train_and_judge(history, settings)
    save(trained.approved(), out)
    facts = describe(trained.model)
    if json:
        print(as_json({"written_to": str(out)} | facts | {"findings": history.findings}))
    else:
        held_out = {f"held-out {name}": facts["figures"].get(name) for name in HELD_OUT}
        print(as_lines({"written_to": out} | {name: facts[name] for name in SHOWN} | held_out))
    if report:
        judged, note = trained.held_out, REPORT_NOTE
        if judged is None and (history.labels >= 0).any():
            judged, note = evaluate(trained.model, history), FITTED_NOTE
        note = note if judged else "No row has a label, so there are no figures."
        write_report(
            report, "Training", note=note, model=trained.model, evaluation=judged, findings=history.findings
        )
    raise typer.Exit(3 if history.bad_rows else 0)
