"""Putting the report together."""

from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from fraudscore.files import Finding
from fraudscore.model import wording
from fraudscore.model.atomic import replacing
from fraudscore.model.decision.model import Model
from fraudscore.trainer.metrics.figures import Evaluation
from fraudscore.trainer.report import interactions, judged, model_charts

Rows = Sequence[Mapping[str, Any]]

HEADLINES = ("average_precision", "roc_auc", "precision", "recall", "alerts", "frauds", "rows")


def write_report(
    path: Path,
    title: str,
    *,
    note: str = "",
    model: Model | None = None,
    evaluation: Evaluation | None = None,
    tables: Mapping[str, Rows] | None = None,
    findings: Sequence[Finding] = (),
) -> None:
    """Write the parts that the arguments allow. `tables` are by heading, and `note` says what was judged."""
    model = model or (evaluation.model if evaluation else None)
    charts = []
    content: dict[str, Any] = {"tables": dict(tables or {}), "title": title, "note": note, "model": model}
    content["findings"] = findings
    if model:
        charts.append(model_charts.cluster_map(model))
        content["curves"] = model_charts.feature_charts(
            model, evaluation.verdicts.features if evaluation else None
        )
        content["trees"] = model.detector.describe()["trees"]
    if evaluation:
        content["interactions"] = interactions.strongest(evaluation.verdicts) if content["trees"] else []
        charts += [judged.precision_and_recall(evaluation), judged.calibration(evaluation)]
        content["headlines"] = {name: evaluation.figures[name] for name in HEADLINES}
        content["tables"]["Thresholds"] = judged.thresholds(evaluation)
        content["alerts"] = judged.top_alerts(evaluation)
    # Ids, categories and column names are users' text: all of it is escaped.
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"cell": wording.cell, "heading": wording.heading, "time": wording.iso_time}
    folder = resources.files(__package__)
    template = environment.from_string((folder / "page.html").read_text("utf-8"))
    page = template.render(
        content, charts=list(filter(None, charts)), style=(folder / "page.css").read_text("utf-8")
    )
    with replacing(path) as file:
        file.write(page.encode())
