"""Every row of labelled data, in memory: the whole line of steps, for training and for judging a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from fraudscore.files.cells.text import UNLABELLED
from fraudscore.files.checks.blocks import any_blocked, blocked_rows
from fraudscore.files.columns.entities import without_holders_emails
from fraudscore.files.columns.features import FeatureChooser
from fraudscore.files.columns.needs import Needs
from fraudscore.files.events import new_model
from fraudscore.files.events.checking import Checked, ModelInputs, Piece, check
from fraudscore.files.events.parsing import parse_events, read_required, read_role
from fraudscore.files.events.parts import WARM_IDS, Part, open_data, open_warm, read_parts
from fraudscore.files.findings import note
from fraudscore.files.source import Source, name_of
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.values import FIRST_MILLISECOND_EPOCH
from fraudscore.model.features.columns import Columns
from fraudscore.model.progress import Progress


@dataclass(frozen=True, repr=False)
class Labelled:
    kind: str
    rows: Checked
    inputs: ModelInputs
    roles: dict[str, str]
    """The data's column for each role."""
    chooser: FeatureChooser
    decisions: list[str]
    """The columns that say which payments were blocked."""

    def note_choices(self, columns: Columns, left_out: Mapping[str, str]) -> None:
        """Say what use a new model makes of each column, now that the labels have shown more to leave out."""
        self.chooser.left_out |= left_out
        for finding in new_model.choices(self.chooser, columns, self.roles, len(self.rows.events)):
            note(finding.name, finding.text, finding.warning)


def read_labelled(source: Source, scorer: Scorer | None, extras: Sequence[str] = ()) -> Labelled:
    """The warm rows and then the data. Without a scorer, the data decides what a model of it should see."""
    model = scorer.model if scorer else None
    first, tables = open_data(source, model)
    needs = (
        Needs.of_model(source, scorer, labelled=True) if scorer else new_model.needs_of(source, first, extras)
    )
    if source.warm and not needs.kind.keeps_cards:
        raise UsageError(f"--warm gives cards their history, and a {needs.kind.name} model keeps none")

    chooser, progress, roles = FeatureChooser(needs), Progress("reading rows"), dict[str, str]()
    pieces, warm, places, dated = list[Piece](), list[Piece](), list[pl.DataFrame](), dict[str, bool]()
    decisions = dict[str, pl.Series]()
    for part in chain(
        read_parts(tables, needs, 0, True), read_parts(open_warm(source, model), needs, WARM_IDS, True)
    ):
        if (name := part.chunk.origin.name) not in dated:
            dated[name] = _is_dated(part)
        events, marks = parse_events(part), _marks(part, dated[name])
        decisions |= (blocks := blocked_rows(part.chunk, part.plan.rest))
        marks = marks.with_columns(blocked=any_blocked(part.chunk, blocks), file=pl.lit(len(dated), pl.Int32))
        kept = part.chunk.only()
        if needs.choosing and not needs.kind.has_spend:
            kept = chooser.set_aside(part.chunk, part.plan, dated[name])
            places += new_model.places_in(part, events)
        (warm if part.numbering.start < 0 else pieces).append(Piece(events, marks, kept))
        if part.numbering.start >= 0:
            roles = {
                role: at for role, at in part.plan.roles.items() if dated[name] or role != "time"
            } | roles
        progress.advance(len(kept))
    if not pieces:
        raise FraudscoreError(f"{name_of(source.data)} has no rows")
    pieces[:0] = warm
    del warm, part, events, kept

    if scorer:
        inputs = ModelInputs(
            needs.columns, needs.locations, scorer.model.money, dict(needs.remembered), scorer.minor_units
        )
        rows = check(pieces, inputs, source, "id" in roles, scorer)
        return Labelled(needs.kind.name, rows, inputs, roles, chooser, list(decisions))
    inputs, roles = new_model.choose_inputs(chooser, pieces, roles, places)
    rows = check(pieces, inputs, source, "id" in roles)
    rows = replace(rows, events=without_holders_emails(rows.events, source, extras))
    inputs = replace(inputs, columns=new_model.completed(inputs.columns, rows.events))
    return Labelled(needs.kind.name, rows, inputs, roles, chooser, list(decisions))


def _marks(part: Part, dated: bool) -> pl.DataFrame:
    chunk, plan = part.chunk, part.plan
    marks = {"label": pl.repeat(UNLABELLED, len(chunk), dtype=pl.Int8, eager=True)}
    marks |= {role: read_role(chunk, plan, role) for role in ("label", "label_time") if role in plan.roles}
    if dated and "time" in plan.roles and not plan.needs.kind.keeps_cards:
        marks["time"] = read_required(chunk, plan, "time")
    return pl.DataFrame(marks).with_columns(warm=part.numbering.start < 0)


def _is_dated(part: Part) -> bool:
    """Rows that aren't transactions can do without times, so a doubtful column is no reason to stop."""
    needs = part.plan.needs
    if needs.kind.keeps_cards or "time" in needs.source.fields or "time" in part.plan.readings:
        return True
    try:
        times = read_role(part.chunk.on_trial(), part.plan, "time")
    except FraudscoreError:
        if needs.source.labels:
            raise
        return False
    # An earlier time counts from some start of its own, or is a duration.
    return (times >= FIRST_MILLISECOND_EPOCH).sum() >= 0.9 * len(times)
