import csv
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.output import Json
from fraudscore.model.errors import FraudscoreError, UsageError
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.decision.rules.rule import list_names as used_lists
lazy from fraudscore.model.storage.list_editing import Entries, ListEditor, list_names, masked
lazy from fraudscore.model.storage.registry import Registry

MAX_BYTES = 256 << 20
MAX_DAYS = 36_500
SHOWN = 50

command = typer.Typer(help="Keep a registry's lists, which rules read with in_list.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The registry.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The list.")]
Values = Annotated[
    list[str] | None, typer.Argument(metavar="[VALUE]...", help="Cards, addresses, ranges or any other text.")
]
From = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="Values, one on each line. - is standard input.")
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the change.")]


@command.command()
def add(
    folder: Folder,
    name: Name,
    values: Values = None,
    file: From = None,
    days: Annotated[float | None, typer.Option("--for", metavar="DAYS", help="Drop them after this.")] = None,
    note: Note = "",
) -> None:
    """Put values on a list. They apply to every event that is sent after this returns."""
    if days is not None and not 1e-7 <= days <= MAX_DAYS:
        raise UsageError(f"--for must be above 0 and at most {MAX_DAYS:,} days")
    registry, given = Registry(folder), _required(values, file)
    ListEditor(registry, name).add(Entries.of(given), days, note)
    print(f"Added {_count(len(set(given)))} to {name}{'' if days is None else f', for {days:g} days'}.")
    with suppress(FraudscoreError):  # The values are on the list, whatever is wrong with the rules.
        if (rules := registry.rule_set()) is None or name not in used_lists(rules.rules):
            print(f'No rule reads it yet: give `rules set` one with in_list = "{name}".', file=sys.stderr)


@command.command()
def remove(folder: Folder, name: Name, values: Values = None, file: From = None, note: Note = "") -> None:
    """Take values off a list."""
    given, editor = _required(values, file), ListEditor(Registry(folder), name)
    count = editor.remove(Entries.of(given), note)
    print(f"Removed {_count(count)} from {name}.")
    if count < len(set(given)):
        print(f"{_count(len(set(given)) - count)} had no entry there.", file=sys.stderr)


@command.command()
def show(
    folder: Folder,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The list. By default, all.")] = None,
    values: Values = None,
    file: From = None,
    changes: Annotated[bool, typer.Option("--changes", help="Show each change, with its time.")] = False,
    json: Json = False,
) -> None:
    """Show a list's newest values, masked, or say whether it holds the ones that you give."""
    registry, given = Registry(folder), _given(values, file)
    if name is None:
        rows = [{"list": each, "values": len(ListEditor(registry, each))} for each in list_names(registry)]
        print(as_json({"lists": rows}) if json else as_table(rows) if rows else "There are no lists.")
        return
    editor = ListEditor(registry, name)
    if given:
        pairs = zip(given, editor.holds(given), strict=True)
        key, rows = "tested", [{"value": masked(value), "listed": found} for value, found in pairs]
    else:
        key, rows = ("changes", editor.changes()) if changes else ("entries", editor.newest(SHOWN))
    if json:
        print(as_json({"list": name, "values": len(editor), key: rows}))
    elif given:
        print("\n".join(f"{row['value']!a} is {'on' if row['listed'] else 'not on'} {name}." for row in rows))
    else:
        more = f" These are the newest {SHOWN}." if not changes and len(editor) > SHOWN else ""
        print(f"{name} has {_count(len(editor))}.{more}", *([as_table(rows)] if rows else []), sep="\n\n")


def _required(values: list[str] | None, file: Path | None) -> list[str]:
    if given := _given(values, file):
        return given
    raise FraudscoreError(f"{file} holds no values") if file else UsageError("give a VALUE, or --from FILE")


def _given(values: list[str] | None, file: Path | None) -> list[str]:
    if not all(value.isprintable() for value in values or ()):
        raise UsageError("a VALUE must be one line of printable text")
    return list(filter(None, map(str.strip, [*(values or ()), *(_lines(file) if file else ())])))


def _lines(file: Path) -> list[str]:
    with sys.stdin.buffer if file == Path("-") else file.open("rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise FraudscoreError(f"{file} is over the limit of 256 MiB for one change to a list")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise FraudscoreError(f"{file} is not UTF-8 text: save it as that, with one value on each line")
    lines = text.splitlines()
    if not re.search(r'[,;\t"+]', text):
        return lines
    for number, line in enumerate(lines):
        try:
            (cells,) = csv.reader([line.strip(",;\t ")], skipinitialspace=True)
        except csv.Error as error:
            raise FraudscoreError(f"{file}, line {number + 1}: {error}") from None
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+", line.strip(',;\t "')):
            fault = "a spreadsheet has rounded this number: export the column as text"
        elif len(cells) > 1 or (line[:1] != '"' and re.search(r"\S[;\t]+\S", line)):
            fault = "it has several columns: keep one, or put a value that holds a separator in quotes"
        else:
            lines[number] = "".join(cells)
            continue
        raise FraudscoreError(f"{file}, line {number + 1}: {fault}")
    return lines


def _count(count: int) -> str:
    return f"{count:,} value{'' if count == 1 else 's'}"
