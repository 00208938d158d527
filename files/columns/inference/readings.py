"""Readings that nobody stated, but which a table's names and first rows leave no doubt about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from fraudscore.files.columns.inference import amounts, cards, times
from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.roles import Names, find_reading, find_role
from fraudscore.files.names import listed
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.readings.reading import UNITS_MS, Reading

READ_ROLES = ("card", "time", "amount")


@dataclass
class Inference:
    """`stated` is what the user says now, and `remembered` what a model's training data showed."""

    sample: Sample
    stated: Names
    remembered: Names
    of_transactions: bool
    found: dict[str, Reading] = field(default_factory=dict)
    """Each role's columns, inferred or not."""

    def readings(self, roles: Collection[str]) -> dict[str, str]:
        """What to add to the names, as `--field` would say it."""
        inferred = {}
        for role in READ_ROLES:
            if role not in roles or {**self.remembered, **self.stated}.get(role) == "":
                continue
            others = (name for other, name in {**self.remembered, **self.stated}.items() if other != role)
            sample = self.sample.without(
                [*others, *(part for each in self.found.values() for part in each.parts)]
            )
            given = find_reading(sample.header, role, self._names, sample.table.origin.sparse)
            if given is None and role in self.stated:
                continue
            if given is None or given.is_name:
                column = given.parts[0] if given else self._usual(sample, role)
                infer = {"card": self._card, "time": self._time, "amount": self._amount}[role]
                if column == "":
                    continue
                reading = infer(sample, column)
                if reading:
                    inferred[role] = str(reading)
                given = reading or (Reading((column,)) if column else None)
            if given:
                self.found[role] = given
                self._require_whole(role, given)
        return inferred

    @property
    def _names(self) -> Sequence[Mapping[str, str]]:
        return [self.stated, self.remembered]

    def _usual(self, sample: Sample, role: str) -> str | None:
        """Empty where several columns are as likely, which planning reports if it matters."""
        try:
            return find_role(sample.header, role, sample.place)
        except FraudscoreError:
            return ""

    def _is_settled(self, role: str, column: str | None) -> bool:
        """A model that was trained on this column alone goes on reading it alone."""
        return column is not None and self.sample.header.find(self.remembered.get(role, "")) == column

    def _card(self, sample: Sample, column: str | None) -> Reading | None:
        if not self.of_transactions or "card" in self.stated or self._is_settled("card", column):
            return None
        return cards.card_with_user(sample, column) if column else cards.unnamed_card(sample)

    def _time(self, sample: Sample, column: str | None) -> Reading | None:
        reading = times.clock_with_date(sample, column) if column else None
        if not reading and self._is_settled("time", column):
            return None
        # Among plain features, an hour or a number called `time` is likelier a feature.
        if not reading and self.of_transactions:
            reading = times.date_with_clock(sample, column)
        if (
            not reading
            and column
            and (self.of_transactions or "time" in self.stated or times.unit_in(column))
        ):
            reading = times.count_from_start(sample, column)
        whole = reading or (Reading((column,)) if column else None)
        return reading if not whole or whole.method in UNITS_MS else times.with_zone(sample, whole) or reading

    def _amount(self, sample: Sample, column: str | None) -> Reading | None:
        if not self.of_transactions or self._is_settled("amount", column):
            return None
        net = amounts.debit_less_credit(sample, column)
        return net or (amounts.signed_by_type(sample, column, self.found.get("card")) if column else None)

    def _require_whole(self, role: str, reading: Reading) -> None:
        """Stop where a table has only some of the columns that the model reads together."""
        trained, sample = Reading.parse(role, self.remembered.get(role, "")), self.sample
        missing = [part for part in trained.parts if not sample.header.find(part)]
        is_part = sample.header.find(trained.parts[0]) in reading.parts or role == "card"
        if len(missing) in (0, len(trained.parts)) or not is_part or role in self.stated:
            return
        if role == "time":
            is_whole = not trained.zone or reading.zone or not times.lacks_zone(sample, reading)
        else:
            is_whole = len(reading.parts) > 1 or sample.share(reading.parts[0], r".\+|^-") > 0
        if not is_whole and not sample.table.origin.sparse:
            raise FraudscoreError(
                f"{sample.place} lacks {listed(missing)}, and the model reads the {role} as {trained}. "
                f"Name its columns with --field {role}=A+B, or --field {role}=plain:NAME for one alone"
            )
