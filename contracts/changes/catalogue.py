"""The one catalogue of change rules. A rule's id never changes, and the docs are made from what is registered here."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from contracts.changes.matching import Matching, Pair
from contracts.spec.domain import Domain
from contracts.spec.model import Column
from contracts.spec.versions import MINOR
from meshgov.core.values import Json

BREAKING, WARNING, SAFE = LEVELS = ("breaking", "warning", "safe")
CONSUMERS, PRODUCERS, BOTH = "consumers", "producers", "both"
# What a rule is handed: the Matching, or a Pair of tables, of columns, or of either.
CONTRACT, TABLE, COLUMN, HOLDER = "contract", "table", "column", "holder"
F = TypeVar("F", bound=Callable[[Any], Iterable["Change"]])


class Change(NamedTuple):
    message: str
    # What holds afterwards, in no words of ours. Consent is given to this, with the rule and the place.
    after: object = None
    # Where it is not that of the pair.
    path: str | None = None
    line: int = 0
    # The side for which this one instance is harmless.
    spares: str = ""
    # What else narrows whom it concerns: `server`, `role`, `tables`, `columns`, `serviceLevel`.
    about: Json | None = None


class Rule(NamedTuple):
    id: str
    scope: str
    consumers: str
    producers: str
    about: str
    advice: str
    # The bump that it needs where it is not breaking.
    bump: str
    check: Callable[[Any], Iterable[Change]]

    @property
    def module(self) -> str:
        return self.check.__module__


RULES: dict[str, Rule] = {}


def rule(
    id: str, scope: str, *, consumers: str = SAFE, producers: str = SAFE, advice: str = "", bump: str = MINOR
) -> Callable[[F], F]:
    def register(check: F) -> F:
        RULES[id] = Rule(id, scope, consumers, producers, check.__doc__ or "", advice, bump, check)
        return check

    return register


def limit(
    loosened: tuple[str, str],
    tightened: tuple[str, str],
    *,
    says: Callable[[Domain], str],
    advice: str,
    consumers: str = BREAKING,
) -> Callable[[Callable[[Domain, Domain], bool]], Callable[[Domain, Domain], bool]]:
    """Makes two rules, each an id and a sentence, from a test that one domain allows all that another does."""

    def register(covers: Callable[[Domain, Domain], bool]) -> Callable[[Domain, Domain], bool]:
        def check(pair: Pair[Column], first: Domain, second: Domain) -> Iterator[Change]:
            if pair.is_comparable and not covers(first, second):
                before, after = says(pair.before), says(pair.after)
                yield Change(f"{pair.subject} is now {after}; it was {before}{pair.by_type}.", after)

        def loosens(pair: Pair[Column]) -> Iterator[Change]:
            return check(pair, pair.before, pair.after)

        def tightens(pair: Pair[Column]) -> Iterator[Change]:
            return check(pair, pair.after, pair.before)

        loosens.__doc__, tightens.__doc__ = loosened[1], tightened[1]
        loosens.__module__ = tightens.__module__ = covers.__module__
        rule(loosened[0], COLUMN, consumers=consumers, advice=advice)(loosens)
        rule(tightened[0], COLUMN, producers=BREAKING)(tightens)
        return covers

    return register


def subjects(scope: str, matching: Matching) -> Iterable[Any]:
    if scope == CONTRACT:
        return [matching]
    return [*(matching.tables if scope != COLUMN else ()), *(matching.changed_columns if scope != TABLE else ())]
