"""How numbers, times and users' text are shown to people."""

from datetime import UTC, datetime


def short_number(value: float) -> str:
    """Three significant digits, without an exponent for amounts of an everyday size."""
    if 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"


def money(amount: float) -> str:
    return f"{amount + 0.0:,.2f}"


def printable(value: object) -> str:
    """With control characters spelled out, so that text from a file or topic can't drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(value))


def cell(value: object) -> str:
    """A value in a table. None is a figure that the rows can't give."""
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3f}" if 0.1 <= abs(value) < 1 else short_number(value)
    return printable(value)


def heading(name: str) -> str:
    """A figure's JSON name as a column's heading."""
    return name.replace("_", " ").replace("roc auc", "ROC AUC").replace("f1", "F1")


def iso_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
