"""Simulated payments, and the ways in which exports lay out their card, time and amount."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

START = datetime(2026, 3, 1, tzinfo=UTC)
PACIFIC = ZoneInfo("America/Los_Angeles")  # Its clocks change on 8 March.


@dataclass(frozen=True)
class Payment:
    number: int
    user: int
    card: int
    time: datetime
    shop: int
    amount: float
    fraud: int

    @property
    def local(self):
        return self.time.astimezone(PACIFIC)

    @property
    def hours(self):
        return (self.time - START) // timedelta(hours=1)

    @property
    def pan(self):
        return f"4000-0000-0000-{self.user:03}{self.card}"

    def plain(self, *without):
        row = {
            "id": f"t{self.number}",
            "card": f"{self.user}+{self.card}",
            "time": self.time.isoformat(),
            "location": f"m{self.shop}",
            "amount": self.amount,
            "label": self.fraud,
        }
        return {name: value for name, value in row.items() if name not in without}


def payments(count=150):
    choose, rows = random.Random(0).choice, []
    for row in range(count):
        fraud, time = int(row % 4 == 0), START + timedelta(hours=3 * row, minutes=choose(range(60)))
        amount = (choose(range(1, 4000)) / 4 + 900 * fraud) * (-1 if row % 10 == 3 else 1)
        rows.append(Payment(row, choose(range(12)), choose(range(2)), time, choose(range(3)), amount, fraud))
    return rows


def write_table(folder, rows):
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = pl.DataFrame(rows, infer_schema_length=None)
    table.write_csv(folder / "a.csv")
    table.write_parquet(folder / "a.parquet")
    return sorted(folder.glob("a.*"))


@dataclass(frozen=True)
class Layout:
    """`columns` stand in for a role's own. `meaning` is where the plain row differs from the usual one."""

    role: str
    reading: str
    columns: Callable
    meaning: Callable = lambda _: {}
    is_an_event: bool = True

    @property
    def fields(self):
        return {self.role: self.reading} if self.reading != self.role else {}

    def row(self, payment):
        return payment.plain(self.role) | self.columns(payment)


def _local(p):
    return {"time": p.local.isoformat()}


def _wall(p):
    return f"{p.local:%Y-%m-%d %H:%M:%S}"


def _sides(p, empty):
    return {"Debit": p.amount if p.amount > 0 else empty, "Credit": -p.amount if p.amount < 0 else empty}


def _typed(name, purchase, refund):
    return lambda p: {"amount": abs(p.amount), name: purchase if p.amount > 0 else refund}


LAYOUTS = {
    "a user's cards": Layout("card", "User+Card", lambda p: {"User": p.user, "Card": p.card}),
    "a part called card": Layout("card", "user_id+card", lambda p: {"user_id": p.user, "card": p.card}),
    "card numbers": Layout("card", "kartennr", lambda p: {"kartennr": p.pan}, lambda p: {"card": p.pan}),
    "no merchant": Layout("location", "", lambda _: {}, lambda _: {"location": "anywhere"}),
    "date and clock": Layout("time", "date+time", lambda p: {"date": f"{p.time:%F}", "time": f"{p.time:%T}"}),
    "packed": Layout(
        "time",
        "tx_date+tx_time",
        lambda p: {"tx_date": int(f"{p.time:%Y%m%d}"), "tx_time": int(f"{p.time:%H%M%S}")},
    ),
    "year to clock": Layout(
        "time",
        "Year+Month+Day+Time",
        lambda p: {"Year": 2026, "Month": f"{p.time:%b}", "Day": p.time.day, "Time": f"{p.time:%I:%M %p}"},
    ),
    "year to minute": Layout(
        "time",
        "year+month+day+hour+minute",
        lambda p: {part: getattr(p.time, part) for part in ("year", "month", "day", "hour", "minute")},
    ),
    "offsets": Layout("time", "time", _local, _local),
    "abbreviations": Layout(
        "time",
        "Date+Time+TimeZone",
        lambda p: {"Date": f"{p.local:%m/%d/%Y}", "Time": f"{p.local:%T}", "TimeZone": p.local.tzname()},
        _local,
        is_an_event=False,
    ),
    "abbreviations within": Layout(
        "time", "time", lambda p: {"time": f"{_wall(p)} {p.local:%Z}"}, _local, False
    ),
    "zone names": Layout("time", "time+tz", lambda p: {"time": _wall(p), "tz": PACIFIC.key}, _local),
    "zone offsets": Layout(
        "time", "zoned:ts+offset", lambda p: {"ts": _wall(p), "offset": f"{p.local:%:z}"}, _local
    ),
    "an epoch and its zone": Layout(
        "time",
        "created+timezone",
        lambda p: {"created": int(p.time.timestamp()), "timezone": PACIFIC.key},
        _local,
    ),
    "seconds that pass for dates": Layout(
        "time",
        "seconds:TransactionDT",
        lambda p: {"TransactionDT": 20260301 + 50 * p.number},
        lambda p: {"time": datetime.fromtimestamp(20260301 + 50 * p.number, UTC).isoformat()},
    ),
    "steps": Layout("time", "hours:step", lambda p: {"step": p.hours}, lambda p: {"time": p.hours * 3600}),
    "negative purchases": Layout("amount", "negated:amount", lambda p: {"amount": -p.amount}),
    "parentheses": Layout(
        "amount",
        "negated:amt",
        lambda p: {"amt": f"({p.amount})" if p.amount > 0 else str(-p.amount)},
        is_an_event=False,
    ),
    "DR and CR within": Layout(
        "amount",
        "amount",
        lambda p: {"amount": f"{abs(p.amount)} {'DR' if p.amount > 0 else 'CR'}"},
        is_an_event=False,
    ),
    "debit and credit": Layout("amount", "net:Debit+Credit", lambda p: _sides(p, None)),
    "debit and credit with zeros": Layout("amount", "net:Debit+Credit", lambda p: _sides(p, 0.0)),
    "DR or CR": Layout("amount", "signed:amount+Dr/Cr", _typed("Dr/Cr", "DR", "CR")),
    "a type": Layout("amount", "signed:amount+type", _typed("type", "Sale", "Refund")),
    "a refund's flag": Layout("amount", "flagged:amount+is_refund", _typed("is_refund", 0, 1)),
    "a merchant's ledger": Layout("amount", "credits:amount+type", _typed("type", "credit", "debit")),
}
