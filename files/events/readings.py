"""What a new model's readings are, in words, and whether all its rows bear out the sign of a purchase."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fraudscore.files.columns.needs import Needs
from fraudscore.files.events.checking import Piece
from fraudscore.files.findings import Finding
from fraudscore.files.names import listed
from fraudscore.model.decision.fit import sign_remedy
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.readings.reading import UNITS_MS, Reading, states_sign
from fraudscore.model.wording import printable


def require_purchases(needs: Needs, pieces: Sequence[Piece], roles: Mapping[str, str]) -> None:
    """The first rows chose the sign. Stop at a file that has the other, unless the user has stated it."""
    if states_sign(needs.source.fields):
        return
    purchases, refunds = Counter[str](), Counter[str]()
    for piece in pieces:
        if rows := piece.events.transactions:
            purchases[piece.chunk.origin.name] += int((rows.amounts > 0).sum())
            refunds[piece.chunk.origin.name] += int((rows.amounts < 0).sum())
    is_reversed = refunds.total() > purchases.total()
    for name, count in refunds.most_common():
        if (is_reversed and count >= 5) or count >= max(30, 9 * purchases[name]):
            raise FraudscoreError(
                f"{name}: {count:,} of {count + purchases[name]:,} amounts would be read as refunds. "
                f"{sign_remedy(Reading.parse('amount', roles['amount']))}. All files must have the same sign"
            )


def described(needs: Needs, roles: Mapping[str, str]) -> Iterator[Finding]:
    for role, text in roles.items():
        reading = Reading.parse(role, text)
        if needs.source.fields.get(role) != text and (meaning := _meaning(role, reading)):
            other = (
                f"--field {role}=days:{reading.parts[0]}"
                if reading.method == "hours"
                else f"--field {role}=..."
            )
            guessed = reading.method in (*UNITS_MS, "negated")
            yield Finding(
                f"{role}_reading", printable(f"{meaning} ({text}); {other} says otherwise"), guessed
            )
    if needs.kind.keeps_cards and needs.is_off("location") and "location" not in needs.source.fields:
        yield Finding(
            "no_location",
            "no column is known as the merchant, so the model uses the cards' history alone; if there is "
            "one, pass --field location=NAME",
            warning=True,
        )


def _meaning(role: str, reading: Reading) -> str | None:
    first, last = listed(reading.parts[:1]), listed(reading.parts[-1:])
    match reading.method:
        case "negated":
            return f"most amounts in {first} are negative, so those are the purchases"
        case "net":
            return f"the amount is {first} less {last}"
        case "signed" | "credits" | "flagged":
            return f"{last} tells purchases from refunds"
        case unit if unit in UNITS_MS:
            return f"{first} counts {unit} from a start of its own, which is taken as 1970-01-01"
    return f"the {role} is made of {listed(reading.parts)}" if len(reading.parts) > 1 else None
