"""Models that `fraudscore train` makes, and the same models in the forms that peers read."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.peers import boosters
from benchmarks.peers.exported import Curve, Exported, KnownFraud, Location, Split
from benchmarks.processes import fraudscore, run
from benchmarks.workbench import Workbench
from fraudscore.model import Model, load
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.detectors.trees import Trees
from fraudscore.model.events.batch import fingerprints
from fraudscore.model.features.kinds import SummaryKind
from fraudscore.model.features.transaction import TransactionKind

ALERT_RATE = 0.02


def trained(bench: Workbench, name: str, *arguments: object, depth: object = 1) -> Path:
    """Unlike data, a model is made anew in each run, because it is the product's own work."""
    path = bench.scratch / f"{name}.joblib"
    if not path.exists():
        run(fraudscore("train", *arguments, "--depth", depth, "--alert-rate", ALERT_RATE, "--out", path))
    return path


def stumps_of(model: Model) -> list[boosters.Stump]:
    """With the base added to the first."""
    found = model.detector
    assert isinstance(found, Stumps) and not (found.sets or found.trees)
    below, above = found.below.copy(), found.above.copy()
    below[0] += found.base
    above[0] += found.base
    return list(
        map(
            boosters.Stump,
            *(array.tolist() for array in (found.feature, found.threshold, below, above)),
            strict=True,
        )
    )


def export_booster(path: Path) -> Path:
    model, target = load(path), path.with_suffix(".ubj")
    boosters.as_xgboost(stumps_of(model), model.detector.width).save_model(target)
    return target


def export(path: Path, location_ids: Sequence[str] = ()) -> Path:
    """Write the model as JSON beside its file. A transaction model needs the ids of online shops too."""
    model, target = load(path), path.with_suffix(".json")
    assert isinstance(model.detector, Stumps)
    curves = []
    for column, feature in enumerate(model.kind.features):
        edges, values, missing = model.detector.curve(column)
        wording = feature.sentence, feature.say(None, 0)
        curves.append(Curve(feature.name, edges.tolist(), values.tolist(), missing, *wording))
    for name in model.kind.columns.names:
        curve = curves[model.kind.position[name]]
        curve.own = True
        if isinstance(model.kind, TransactionKind) and name in model.kind.medians:
            curve.categories = list(model.kind.columns.categories[name])
            curve.medians = np.nan_to_num(model.kind.medians[name]).tolist()
    trees = model.detector.trees
    locations = _places(model.kind, location_ids) if isinstance(model.kind, TransactionKind) else []
    if isinstance(model.kind, SummaryKind):
        locations = list(map(Location, model.kind.locations.ids, model.kind.clusters.tolist(), strict=True))
    exported = Exported(
        hash=model.hash,
        transactions=model.kind.name == "transaction",
        geographic="km_from_last" in model.kind.names,
        base=model.detector.base,
        threshold=model.policy.threshold,
        curves=curves,
        locations=locations,
        roots=trees.paths.starts[:-1].tolist() if trees else [],
        splits=_splits(trees, curves) if trees else [],
    )
    target.write_bytes(msgspec.json.encode(exported))
    return target


def _splits(trees: Trees, curves: list[Curve]) -> list[Split]:
    children = trees.paths.children.astype(np.int64)
    children[children == len(trees.leaf)] = -1
    columns = trees.feature, trees.threshold, trees.missing_moves, trees.paths.steps[:-1], children[:-1]
    splits = list(map(Split, *(column.tolist() for column in columns), strict=True))
    for index, codes in trees.sets.items():
        known = curves[splits[index].feature].categories or ()
        splits[index].staying = [code in codes for code in range(len(known))]
    return splits


def _places(kind: TransactionKind, ids: Sequence[str]) -> list[Location]:
    assert kind.locations is not None and kind.clusters is not None
    places = {name: Location(name, -1) for name in ids}
    # The product measures distances between coordinates in single precision.
    coordinates = kind.locations.coordinates.astype(np.float32).tolist()
    for name, cluster, (x, y) in zip(kind.locations.ids, kind.clusters.tolist(), coordinates, strict=True):
        places[name] = Location(name, cluster, x, y)
    by_fingerprint = dict(zip(fingerprints(list(places)).tolist(), places.values(), strict=True))
    known = (array.tolist() for array in (kind.known.locations, kind.known.figures, kind.known.times))
    for fingerprint, figures, times in zip(*known, strict=True):
        by_fingerprint[fingerprint].fraud = KnownFraud(figures, *times)
    return list(places.values())
