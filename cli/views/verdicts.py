"""Verdicts as a person reads them in a terminal."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Group
from rich.table import Table
from rich.text import Text

from fraudscore.model.decision.verdicts import Reason, Verdict
from fraudscore.model.wording import printable, short_number
from fraudscore.stream.monitoring.following import Tally

MOST_SHOWN = 8
LONGEST_TEXT = 64
LONGEST_SENTENCE = 120


def summary(tally: Tally) -> str:
    parts = [
        f"{tally.verdicts:,} verdicts",
        f"{tally.rate:,.0f} a second",
        f"{tally.flagged:,} flagged ({tally.share_flagged:.2%})",
    ]
    if tally.model:
        parts.append(f"model {shown(tally.model)}")
    if tally.unreadable:
        parts.append(f"{tally.unreadable:,} records that are not verdicts")
    groups = {"actions": tally.actions, "rules": tally.rules, "shadow rules": tally.shadow_rules}
    counts = (f"{title}: {counted(each, MOST_SHOWN)}" for title, each in groups.items() if each)
    return "; ".join([", ".join(parts), *counts])


def counted(reasons: Counter[str], most: int | None = None) -> str:
    """The total, and the count of each reason."""
    each = ", ".join(f"{shown(reason)} {count:,}" for reason, count in reasons.most_common(most))
    return f"{reasons.total():,} ({each})" if reasons else "0"


def alert_line(alert: Verdict) -> str:
    return f"{shown(alert.id)}  {_outcome(alert)}  {alert.score:.3f}  {'; '.join(_reasons(alert))}"


def _alert_table(alerts: Iterable[Verdict]) -> Table:
    table = Table("id", "verdict", "score", "reasons (and what each adds)", box=None, pad_edge=False)
    for alert in alerts:
        # Text, unlike str, is never read as markup.
        cells = Text(shown(alert.id)), Text(_outcome(alert), "red"), f"{alert.score:.3f}"
        table.add_row(*cells, Text("; ".join(_reasons(alert))))
    return table


def screen(topic: str, tally: Tally) -> Group:
    return Group(Text(f"{topic}: {summary(tally)}\n", "bold"), _alert_table(reversed(tally.alerts)))


def _outcome(alert: Verdict) -> str:
    return f"{alert.verdict} ({shown(alert.action)})" if alert.action else alert.verdict


def _reasons(alert: Verdict) -> list[str]:
    rules = [f"rule {shown(alert.rule)}"] if alert.rule else []
    rules += [f"not scored ({shown(alert.unscored)})"] if alert.unscored else []
    return rules + [f"{reason_text(reason)} ({reason.contribution:+.1f})" for reason in alert.reasons]


def reason_text(reason: Reason) -> str:
    if reason.text:
        return shown(reason.text, LONGEST_SENTENCE)
    value = short_number(reason.value) if isinstance(reason.value, float) else reason.value
    return f"{shown(reason.feature)} = {'missing' if value is None else shown(value)}"


def shown(value: int | str, longest: int = LONGEST_TEXT) -> str:
    """Whoever writes the topic chooses this text, so it must not be able to fill or drive the terminal."""
    text = str(value)
    return printable(text if len(text) <= longest else text[:longest] + "...")
