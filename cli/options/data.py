"""Options that say how to read a data file. Each group adds to the one before it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from fraudscore.model.errors import UsageError
lazy from fraudscore.files import Input, Source, Spelling

Sort = Annotated[
    bool | None,
    typer.Option(
        "--sort/--no-sort",
        help="Take the rows in order of time, or as they come. By default their order decides.",
        show_default=False,
    ),
]
Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A file, a folder of files, or - for standard input.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, or a registry.")]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="ROLE=NAME",
        help="Your own column or field for id, card, time, location, amount, currency, latitude, "
        "longitude, label or label_time. Join parts with +, as in card=User+Card. Repeatable.",
    ),
]
Copy = Annotated[
    list[str] | None,
    typer.Option("--copy", metavar="FIELD", help="Carry a field into each verdict. Repeatable."),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of text files that aren't UTF-8, such as cp1252."),
]
Warm = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Earlier transactions that give cards their history. Repeatable."),
]


@dataclass(frozen=True)
class FileOptions:
    """For commands that read events from a file."""

    field: Fields = None
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave a column out. Repeatable.")
    ] = None
    minor_units: Annotated[
        bool | None,
        typer.Option(
            "--minor-units/--major-units",
            help="Whether amounts are in each currency's minor unit, such as cents. "
            "By default, as the model was trained.",
            show_default=False,
        ),
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        typer.Option(help="How to read 01/02/2026, where the file doesn't show it."),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        typer.Option(help="The decimal mark, where the file doesn't show it."),
    ] = None
    encoding: Encoding = None
    join: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Add a table's columns, by the column that it shares. Repeatable."),
    ] = None

    def source(self, data: Input) -> Source:
        return Source(
            data,
            fields=parse_fields(self.field),
            ignore=tuple(self.ignore or ()),
            minor_units=self.minor_units,
            spelling=Spelling(
                decimal_comma=None if self.decimal is None else self.decimal == "comma",
                day_first=None if self.dates is None else self.dates == "day-first",
                encoding=self.encoding,
            ),
            join=tuple(self.join or ()),
        )


@dataclass(frozen=True)
class LabelOptions(FileOptions):
    """For commands that judge a model on labelled events."""

    labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Labels by id, such as chargebacks or reviews. Repeatable."),
    ] = None
    label_delay: Annotated[
        float,
        typer.Option(min=0, metavar="DAYS", help="How long a label with no time of its own took to arrive."),
    ] = 7.0
    maturity: Annotated[
        float,
        typer.Option(min=0, metavar="DAYS", help="The age at which a row that --labels omits is clean."),
    ] = 30.0
    warm: Warm = None

    def source(self, data: Input) -> Source:
        return replace(
            super().source(data),
            labels=tuple(self.labels or ()),
            label_delay_days=self.label_delay,
            maturity_days=self.maturity,
            warm=tuple(self.warm or ()),
        )


@dataclass(frozen=True)
class DataOptions(LabelOptions):
    """For commands that train."""

    locations: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each location's id, and x and y or latitude and longitude."),
    ] = None
    kind: Annotated[
        Literal["summary", "transaction", "features"] | None,
        typer.Option(help="The kind of model. By default the data decides."),
    ] = None
    numeric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use a column as a number. Repeatable.")
    ] = None
    category: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use a column as a category. Repeatable.")
    ] = None
    entity: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Count payments by a column, such as an IP address. Repeatable."),
    ] = None
    rates: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each currency, and the worth of one unit in the base currency."),
    ] = None
    base_currency: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The model's currency. By default, the one whose rate is 1."),
    ] = None

    def source(self, data: Input) -> Source:
        return replace(
            super().source(data),
            locations=self.locations,
            kind=self.kind,
            numeric=tuple(self.numeric or ()),
            categories=tuple(self.category or ()),
            entities=tuple(self.entity or ()),
            rates=self.rates,
            base_currency=self.base_currency,
        )


def parse_fields(pairs: list[str] | None) -> dict[str, str]:
    """The roles and names of repeated `--field ROLE=NAME` options."""
    fields = {}
    for pair in pairs or ():
        role, equals, name = pair.partition("=")
        if not equals or not role.strip():
            raise UsageError(f"--field takes ROLE=NAME, such as amount=amt, not {pair!r}")
        fields[role.strip()] = name.strip()
    return fields
