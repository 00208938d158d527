"""A registry's rules, which outlive its models. Each version is a file that never changes."""

import re
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.atomic import replacing
from fraudscore.model.decision.card_lists import has_card_number
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Lists, Rule
from fraudscore.model.errors import ModelError
from fraudscore.model.features.kinds import Kind
from fraudscore.model.secret import Secret
from fraudscore.model.stored import Stored, digest, from_plain, require, to_plain

FORMAT = b"fraudscore rules 2\n"
# Of the locations in either model's cluster, the share that must be in both for it to be the same place.
SAME_PLACE = 0.9
_CLUSTER = re.compile(r"cluster_(\d+)")


class RuleSet(Stored, frozen=True):
    """Rules, and what their names meant in the model that they were written for."""

    rules: tuple[Rule, ...]
    by_hand: bool = False  # they were set on purpose, and didn't just come with a model
    features: tuple[str, ...] = ()
    locations: tuple[str, ...] = ()
    clusters: Ints | None = None  # of those locations, if a rule reads a cluster

    @classmethod
    def of(cls, rules: tuple[Rule, ...], kind: Kind, by_hand: bool = False) -> Self:
        features = tuple(sorted({name for rule in rules for name in rule.fields} & set(kind.names)))
        if kind.locations is None or not any(_cluster_of(name, kind) is not None for name in features):
            return cls(rules, by_hand, features)
        return cls(rules, by_hand, features, tuple(kind.locations.ids), kind.clusters)

    def conflict(self, kind: Kind) -> str | None:
        """Why a model of this kind can't be put under these rules."""
        return next(filter(None, (self._fault(rule, kind) for rule in self.rules)), None)

    def suiting(self, kind: Kind) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if not self._fault(rule, kind))

    def _fault(self, rule: Rule, kind: Kind) -> str | None:
        for name in sorted(rule.fields.intersection(self.features)):
            if name not in kind.position:
                return f"the rule {shown_name(rule)!r} reads `{name}`, a feature that this model lacks"
            if (cluster := _cluster_of(name, kind)) is not None and not self._same_place(cluster, kind):
                return f"the rule {shown_name(rule)!r} reads `{name}`, which is another place in this model"
        return None

    def _same_place(self, cluster: int, kind: Kind) -> bool:
        """By the locations that both models know."""
        if self.clusters is None or kind.clusters is None or kind.locations is None:
            return False
        places = np.array([kind.locations.index.get(name, -1) for name in self.locations])
        then, now = self.clusters[places >= 0] == cluster, kind.clusters[places[places >= 0]] == cluster
        return bool(then.any() and (then & now).sum() >= SAME_PLACE * (then | now).sum())


def _cluster_of(feature: str, kind: Kind) -> int | None:
    found = None if feature in kind.columns.names else _CLUSTER.search(feature)
    return int(found[1]) if found else None


def shown_name(rule: Rule) -> str:
    """In format 1, a rule's name could hold a card."""
    return "(hidden)" if has_card_number([rule.name]) else rule.name


def same_rules(these: tuple[Rule, ...], those: tuple[Rule, ...]) -> bool:
    return digest(to_plain(these)) == digest(to_plain(those))


def under(model: Model, rules: tuple[Rule, ...], lists: Lists | None = None) -> Model:
    """The model with these rules in the place of its own. Its hash is then of both."""
    return msgspec.structs.replace(model, policy=model.policy.under(rules, lists or model.policy.lists))


class _File(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    content: bytes
    checksum: str | None = None  # None if the content is sealed


def write_rule_set(rules: RuleSet, path: Path, sealed: bool) -> None:
    content = msgspec.msgpack.encode(to_plain(rules))
    stored = _File(Secret.for_writing().seal(content, FORMAT)) if sealed else _File(content, digest(content))
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(FORMAT + msgspec.msgpack.encode(stored))


def read_rule_set(path: Path) -> RuleSet:
    try:
        stored = msgspec.msgpack.decode(path.read_bytes().removeprefix(FORMAT), type=_File)
        content, what = stored.content, f"{path}, whose rules hold cards,"
        if stored.checksum is None:
            content = Secret.for_reading(what).unseal(content, FORMAT, what)
        require(stored.checksum in (None, digest(content)), "its checksum doesn't match")
        return from_plain(msgspec.msgpack.decode(content), RuleSet)
    except OSError as error:
        raise ModelError(f"can't read the rules {path}: {error.strerror}") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise ModelError(f"{path} is damaged ({error}): give the rules again with `rules set`") from None
