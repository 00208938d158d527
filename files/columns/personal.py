"""Columns that describe a person, known by their names or their values."""

import re

import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.columns.roles import words_in

CARD_NUMBERS, PERSONAL, PROTECTED = "card numbers", "personal details", "a protected trait"

CARD_NUMBER = r"^\d([ -]?\d){12,18}$|^(\d[ -]?){0,8}([*xX•#][ -]?){2,15}\d{4}$|^\d{4,8}(\.\.\.|…)\d{4}$"
"""Whole or masked, and whether or not its check digit is right."""

_JUDGED = 1000  # distinct values
# One of these anywhere in a column's text is one too many for a model file or a reason.
_CARD_WITHIN = r"(^|[^\d.,])(\d{13,19}|\d{4}([ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{5})($|[^\d.,])"
_EMAIL_OR_IBAN = r"\S@[\w-]+\.\w|\b[A-Z]{2}\d\d( ?[A-Z\d]{4}){2}( ?\d{3,4}){1,5}|\b\d{3}-\d\d-\d{4}\b"
_STREETS = "st|street|rd|road|ave|avenue|lane|ln|drive|dr|blvd|way|court|ct|place|close|apt|suite|box"
_DETAILS = "|".join([
    r"^\+?\(?\d([-. ()/]{0,2}\d){8,14}( ?(x|ext\.?) ?\d+)?$",  # a phone or a national id
    rf"^\d+[a-zA-Z]?,? \p{{L}}+\.? \p{{L}}|(?i:\d.*\b({_STREETS})\b|\b({_STREETS})\b.*\d)",
    r"(?i:(stra(ss|ß)e|str\.|weg|platz|gasse|laan|straat|gatan) \d|^(rue|via|calle|rua|avenida) .*\d)",
    r"^[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]$|^\d{8}[A-Z]$|^[A-Z]{5}\d{4}[A-Z]$",  # national ids
    r"^[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]$",
    r"^[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$|^\d{5}-\d{4}$",  # a postcode
    r"^\d{1,3}(\.\d{1,3}){3}$|^[\da-fA-F]{1,4}(:[\da-fA-F]{0,4}){3,7}$",  # an IP address
    r"^(Mr|Mrs|Ms|Miss|Dr)\.? \p{Lu}",
])  # fmt: skip
# A column is of people's names if a fair share of its values have one of the commonest.
_COMMON_NAMES = """james john robert michael william david richard joseph thomas charles daniel matthew mark
paul peter andrew christopher anthony steven kevin brian george edward jason ryan eric mary patricia jennifer
linda elizabeth barbara susan jessica sarah karen nancy lisa emily emma olivia anna laura maria sophie julia
michelle amanda melissa ashley jane alice bob carol dave eve frank grace henry jack oliver noah liam mia jose
juan carlos luis ana carmen jean pierre marie hans lukas marco giulia ivan olga mohammed muhammad ahmed ali
fatima omar priya raj amit wei yuki smith johnson williams brown jones miller davis wilson anderson taylor
moore martin jackson thompson harris clark lewis walker lee garcia rodriguez martinez hernandez lopez gonzalez
perez silva santos müller schmidt schneider rossi dubois novak ivanov khan singh kumar patel wang li zhang
chen kim nguyen sato tanaka doe"""
_PERSON = rf"(?i)^([\p{{L}}.'-]+,? ){{0,2}}({'|'.join(_COMMON_NAMES.split())})(,? [\p{{L}}.'-]+){{0,2}}$"

_ENDING = r"( (number|num|no|nr|line|code|id))?$"
_NUMBERS_NAME = re.compile(
    r"(^| )((tele|cell)?phone|tel|mobile|msisdn|fax|zip|zipcode|postcode|postal|ssn|sin|nino|passport|iban"
    r"|(national|tax) id|social security|licen[cs]e|cvv|cvc|pin|last (four|digits)|card last"
    rf"|(card|account|acct|routing) ?(number|num|no)|(phone|mobile|passport)(number|num|no)|postalcode)"
    rf"{_ENDING}|^(zipcode ori|last)$"
)
_TEXT_NAME = re.compile(
    r"(^| )((first|last|full|sur|user|fore|nick|given|family|f|l)?name|holder|cardholder|street|address|addr"
    rf"|e?mail|ip){_ENDING}|^first$"
)
# A name with one of these is about a thing, or is a fact about the detail.
_IMPERSONAL = re.compile(
    r"\b(merchant|merch|store|shop|terminal|product|item|category|brand|bank|issuer|network|device|browser|os"
    r"|app|channel|country|city|state|region|currency|plan|type|method|event|rule|model|day|month|file"
    r"|is|has|same|new|valid|free|match|per|since|count|n|distance|uses?|used|with|and)\b"
)
_TRAIT_NAME = re.compile(
    r"\b(gender|sex|dob|yob|birth(day|date|year|place)?|born|dateofbirth|race|ethnic(ity)?|religio(n|us)|faith"
    r"|nationality|citizen(ship)?|national origin|marital(status)?|married|marriage|civil status|disability"
    r"|disabilities|pregnan(t|cy)|sexual(ity)?|caste|veteran|political|salutation|honorific|foreign worker)\b"
    r"|^((customer|cust|client|user|(card ?)?holder|applicant|person|member|payer|buyer|owner|current) ?)*"
    r"age( ?(group|band|range|bucket|bracket|bin|cat|category|(in )?years|yrs|at \w+|of (customer|holder)))?$"
)
_TRAIT_VALUES = (
    {"m", "f"},
    {"male", "female", "man", "woman", "non-binary"},
    {"mr", "mrs", "ms", "miss"},
    {"married", "single", "divorced", "widowed", "separated"},
    {"christian", "catholic", "protestant", "muslim", "jewish", "hindu", "buddhist", "sikh", "atheist"},
    {"asian", "hispanic", "latino", "caucasian", "african american", "native american"},
)


def personal_name(name: str, is_text: bool) -> str | None:
    """Why a column with this name is no feature unasked, if there is a reason."""
    words = " ".join(words_in(name))
    if _TRAIT_NAME.search(words) or (
        _TRAIT_NAME.search(" ".join(words_in(name.rpartition(".")[2]))) and not _IMPERSONAL.search(words)
    ):
        return PROTECTED
    is_detail = _NUMBERS_NAME.search(words) or (is_text and _TEXT_NAME.search(words))
    return PERSONAL if is_detail and not _IMPERSONAL.search(words) else None


def personal_values(column: pl.Series) -> str | None:
    """The same, by what it holds."""
    if column.dtype.is_numeric():
        return _personal_numbers(column.drop_nulls().head(_JUDGED).cast(pl.Float64))
    values = as_text(column).drop_nulls().unique(maintain_order=True).head(_JUDGED)

    def share(pattern: str) -> float:
        return int(values.str.contains(pattern).sum()) / max(len(values), 1)

    if share(CARD_NUMBER) > 0.5 or share(_CARD_WITHIN):
        return CARD_NUMBERS
    if share(_EMAIL_OR_IBAN) or share(_DETAILS) > 0.5 or (len(values) >= 5 and share(_PERSON) > 0.2):
        return PERSONAL
    words = set(values.str.to_lowercase())
    hits = max(len(words & trait) for trait in _TRAIT_VALUES)
    return PROTECTED if hits >= 2 and hits >= len(words) / 2 - 0.5 and len(words) <= 12 else None


def _personal_numbers(numbers: pl.Series) -> str | None:
    """No quantity has nine digits or more in nearly every row, and never a fraction."""
    if not len(numbers) or (numbers != numbers.floor()).any():
        return None
    if numbers.is_between(1e12, 1e19).sum() > len(numbers) / 2:
        return CARD_NUMBERS
    is_round = (numbers % 100 == 0).sum() > len(numbers) / 2
    return PERSONAL if (numbers >= 1e8).sum() > 0.8 * len(numbers) and not is_round else None


def names_its_holder(column: pl.Series, cards: pl.Series) -> bool:
    """Whether text stays the same for each card, and few cards share it, as with a name in any language."""
    rows = pl.DataFrame({"card": cards, "value": column}).gather_every(len(cards) // 50_000 + 1).drop_nulls()
    counts = (
        rows.group_by("card").agg(rows=pl.len(), values=pl.col("value").n_unique()).filter(pl.col("rows") > 1)
    )
    is_constant = counts.height >= 10 and (counts["values"] > 1).sum() <= counts.height / 10
    return is_constant and rows["value"].n_unique() > rows["card"].n_unique() / 2
