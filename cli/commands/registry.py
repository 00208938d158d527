from pathlib import Path
from typing import Annotated, Any

import typer

from fraudscore.cli.options.output import Json
from fraudscore.model.errors import FraudscoreError, ModelError
lazy from fraudscore.cli.views.model import as_json, describe
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.storage.model_file import load
lazy from fraudscore.model.storage.registry import Entry, Registry
lazy from fraudscore.model.wording import iso_time

command = typer.Typer(help="List, add, promote and roll back the models of a registry.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The registry.")]


@command.command("list")
def list_entries(folder: Folder, json: Json = False) -> None:
    """Show every entry, oldest first."""
    registry = Registry(folder)
    pointer = registry.pointer()
    current = registry.current(pointer)
    served = [
        {
            "from": iso_time(each.at),
            "model": each.model,
            "entry": Entry(Path(each.entry)).number,
            "rules": each.rules,
        }
        for each in pointer.served
    ]
    named = pointer.served[-1].model if pointer.served else current and current.hash
    entries = [
        {"entry": each.number, "current": each == current} | _facts(each) for each in registry.entries()
    ]
    if json:
        print(as_json({"current": named, "entries": entries, "served": served}))
    elif entries:
        print(as_table([_summary(facts) for facts in entries]))
        if pointer.rules is not None and served:
            print(
                "\nThe hash that verdicts name is of an entry and a version of the rules:",
                as_table(served),
                sep="\n",
            )


@command.command()
def add(
    folder: Folder,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    promote: Annotated[bool, typer.Option("--promote", help="Also make it current.")] = False,
) -> None:
    """Copy a model into the registry. The first one becomes current."""
    added = load(model)
    with Registry(folder).locked() as registry:
        entry = registry.add(added)
        if promote or registry.current() is None:
            registry.promote(entry)
        print(f"Added {entry}. {_current(registry)}")


@command.command()
def promote(
    folder: Folder,
    name: Annotated[
        str | None, typer.Argument(metavar="[ENTRY]", help="Its number or model hash. By default the newest.")
    ] = None,
) -> None:
    """Make an entry current. Workers take it up within seconds."""
    entry = Registry(folder).find(name)
    if name is None and entry.load().provenance.note == "rejected":
        raise ModelError(f"the newest, {entry}, was rejected: name it to promote it all the same")
    with Registry(folder).locked() as registry:
        registry.promote(entry)
        print(_current(registry))


@command.command()
def rollback(folder: Folder) -> None:
    """Return to the entry that was current before this one. The rules and lists stay as they are."""
    Registry(folder).required()
    with Registry(folder).locked() as registry:
        registry.roll_back()
        print(_current(registry))


def _current(registry: Registry) -> str:
    rules = registry.rule_set()
    kept = f" Rules in force: {len(rules.rules):,}." if rules and rules.rules else ""
    return f"Current: {registry.current()}.{kept}"


def _facts(entry: Entry) -> dict[str, Any]:
    try:
        model = entry.load()
    except FraudscoreError as error:
        return {"model": entry.hash, "file": str(entry.path), "note": str(error)}
    return describe(model) | {"file": str(entry.path), "note": model.provenance.note}


def _summary(facts: dict[str, Any]) -> dict[str, Any]:
    return {
        "entry": facts["entry"],
        "current": "*" if facts["current"] else "",
        "model": facts["model"],
        "trained": facts.get("trained_at"),
        "data_until": facts.get("last_time"),
        "threshold": facts.get("threshold"),
        "average_precision": facts.get("figures", {}).get("average_precision"),
        "note": facts["note"],
    }
