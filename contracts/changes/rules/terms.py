"""The contract as a whole: its status, servers, roles, price and service levels."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from contracts.changes.catalogue import BREAKING, CONTRACT, PRODUCERS, WARNING, Change, rule
from contracts.changes.matching import Matching, paired
from contracts.spec import service_levels
from contracts.spec.model import ACTIVE, DEPRECATED, DRAFT, RETIRED, Contract, Role, ServiceLevel
from contracts.spec.service_levels import OTHER, STRONGER, WEAKER, canonical
from contracts.spec.versions import NONE
from meshgov.core import names
from meshgov.core.values import Json
from meshgov.core.words import listed, spaced

_ENDS = ("endOfLife", "endOfSupport")


def _becomes(matching: Matching, state: str, message: str) -> Iterator[Change]:
    if matching.new.state == state != matching.old.state:
        yield Change(message, line=matching.new.line("status"))


@rule("contract-retired", CONTRACT, consumers=BREAKING, advice="Move to another source. Your agreement ends.")
def contract_retired(matching: Matching) -> Iterator[Change]:
    """The status is now `retired`."""
    return _becomes(matching, RETIRED, "The contract is retired.")


@rule("contract-deprecated", CONTRACT, consumers=WARNING, advice="Ask the provider what replaces it.")
def contract_deprecated(matching: Matching) -> Iterator[Change]:
    """The status is now `deprecated`."""
    return _becomes(matching, DEPRECATED, "The contract is deprecated.")


@rule("contract-revived", CONTRACT)
def contract_revived(matching: Matching) -> Iterator[Change]:
    """A deprecated or retired contract is active again."""
    return _becomes(matching, ACTIVE, "The contract is active again.") if matching.old.state != DRAFT else iter(())


@rule("draft-status-changed", CONTRACT, bump=NONE)
def draft_status_changed(matching: Matching) -> Iterator[Change]:
    """A draft becomes active, or the new version is a draft."""
    if matching.old.state == DRAFT:
        yield from _becomes(matching, ACTIVE, "The draft is now active.")
    yield from _becomes(matching, DRAFT, "The new version is a draft.")


@rule("id-changed", CONTRACT, consumers=WARNING, advice="Agreements stay with the old id.")
def id_changed(matching: Matching) -> Iterator[Change]:
    """The two files are different contracts. `gate --base` blocks this, as it does a deleted file."""
    if matching.old.id != matching.new.id:
        yield Change(f"The id is now {matching.new.id}; it was {matching.old.id}.", line=matching.new.line("id"))


@rule("data-moved", CONTRACT, consumers=BREAKING, advice="Read from the new place.")
def data_moved(matching: Matching) -> Iterator[Change]:
    """A server has another platform, host, database, schema, location, topic or file format."""
    for old, new in matching.servers.items():
        before, after = old.place, new.place
        if keys := [key for key in before | after if before.get(key) != after.get(key)]:
            steps = listed(f"{key} {before.get(key) or 'unset'} is now {after.get(key) or 'unset'}" for key in keys)
            yield Change(
                f"The data on {old.server} moved: {steps}.", after, line=new.line(keys[0]), about={"server": old.server}
            )


@rule("server-removed", CONTRACT, consumers=BREAKING, advice="Ask for access on another server.")
def server_removed(matching: Matching) -> Iterator[Change]:
    """A server is gone."""
    for server in matching.removed_servers:
        yield Change(
            f"The server {server.server} was removed.",
            line=matching.new.line("servers"),
            about={"server": server.server},
        )


@rule("server-added", CONTRACT)
def server_added(matching: Matching) -> Iterator[Change]:
    """There is a new server."""
    for server in matching.added_servers:
        yield Change(f"The server {server.server} was added.", line=server.line())


def _rights(role: Role) -> set[str]:
    access = re.sub("select|^r(o|(?=w))", "read ", role.access.lower()).replace("read", "read ")
    words = set(re.findall(r"\w+", access)) - {"only", "and"}
    return words | {"read", "write"} if words & {"all", "admin", "full", "owner", "w"} else words


@rule("role-removed", CONTRACT, consumers=BREAKING, advice="Ask for another role.")
def role_removed(matching: Matching) -> Iterator[Change]:
    """A role is gone, or no longer gives the access that it did."""
    holders: list[tuple[list[Role], list[Role], Json]] = [(matching.old.roles, matching.new.roles, {})]
    holders += [
        (old.roles, [*new.roles, *matching.new.roles], {"server": old.server}) for old, new in matching.servers.items()
    ]
    for old_roles, new_roles, about in holders:
        kept, removed, _ = paired(old_roles, new_roles, lambda role: role.role)
        for role in removed:
            yield Change(
                f"The role {role.role} was removed.", line=matching.new.line("roles"), about=about | {"role": role.role}
            )
        for old, new in kept.items():
            if not _rights(old) <= _rights(new):
                message = f"The role {old.role} now gives {new.access or 'no stated access'}; it gave {old.access}."
                yield Change(message, sorted(_rights(new)), line=new.line(), about=about | {"role": old.role})


def _price(contract: Contract) -> tuple[float | None, str, str]:
    price = contract.price
    return price.price_amount, price.price_currency.upper(), price.price_unit.lower()


@rule("price-changed", CONTRACT, consumers=WARNING, advice="An agreement keeps the price that was agreed.")
def price_changed(matching: Matching) -> Iterator[Change]:
    """The price, its currency or its period changed."""
    if (old := _price(matching.old)) != (new := _price(matching.new)):
        before, after = (
            "not stated" if amount is None else f"{amount} {currency}{per and f' per {per}'}".strip()
            for amount, currency, per in (old, new)
        )
        yield Change(f"The price is now {after}; it was {before}.", line=matching.new.line("price"))


@rule("notice-changed", CONTRACT, consumers=WARNING, advice="An agreement keeps the notice that was agreed.")
def notice_changed(matching: Matching) -> Iterator[Change]:
    """The notice period for new agreements changed."""
    old, new = (ServiceLevel({"value": contract.notice_period}) for contract in (matching.old, matching.new))
    if service_levels.compare(old, new) != service_levels.SAME:
        yield Change(
            f"The notice period is now {new.value}; it was {old.value}.", line=matching.new.line("customProperties")
        )


class _Promise(NamedTuple):
    """A service level on one of its elements."""

    level: ServiceLevel
    name: str
    element: str

    def __str__(self) -> str:
        return f"{spaced(self.level.property)}{self.element and f' of {self.element}'}"

    def about(self, matching: Matching) -> Json:
        table = matching.old.table(names.split(self.element)[0]) if self.element else None
        return {"serviceLevel": self.name} | ({"tables": [names.join(table.name)]} if table else {})


def _promises(matching: Matching) -> tuple[dict[_Promise, _Promise], list[_Promise], list[_Promise]]:
    old, new = (
        [
            _Promise(level, canonical(level.property), element)
            for level in references.contract.sla_properties
            for element in (matching.in_old_names if side else tuple)(references.elements(level)) or [""]
        ]
        for side, references in enumerate(matching.references)
    )
    return paired(
        old,
        new,
        lambda p: (p.name, p.element, p.level.driver, service_levels.measure(p.level) or p.level.amount()),
        lambda p: (p.name, p.element, p.level.driver),
        lambda p: (p.name, p.element),
        lambda p: p.name,
    )


def _compared(matching: Matching, *verdicts: str) -> Iterator[tuple[_Promise, Change]]:
    for old, new in _promises(matching)[0].items():
        after = new.level.data.get("valueExt"), service_levels.measure(new.level) or new.level.amount()
        about = old.about(matching) | {"element": old.element, "value": new.level.value, "unit": new.level.unit}
        if service_levels.compare(old.level, new.level) in verdicts:
            message = f"{old} is now {_amount(new.level)}; it was {_amount(old.level)}."
            yield old, Change(message, [old.name, old.element, str(after)], line=new.level.line("value"), about=about)


def _amount(level: ServiceLevel) -> str:
    return level.amount() + (
        f" (up to {level.data['valueExt']})" if level.data.get("valueExt", level.value) != level.value else ""
    )


def _binds_data(promise: _Promise) -> str:
    """Only the age of the data decides whether it is valid."""
    return "" if promise.name in ("latency", "freshness") else PRODUCERS


@rule("service-level-weakened", CONTRACT, consumers=BREAKING, advice="Check what you promise on top of it.")
def service_level_weakened(matching: Matching) -> Iterator[Change]:
    """Later, rarer, less available, kept for less time, or ending sooner."""
    return (change for _, change in _compared(matching, WEAKER))


@rule("service-level-changed", CONTRACT, consumers=BREAKING, advice="Check whether the new promise is enough for you.")
def service_level_changed(matching: Matching) -> Iterator[Change]:
    """A service level is about another column, or changed in a way that meshgov cannot rank."""
    yield from (change for _, change in _compared(matching, OTHER))
    for old, new in _promises(matching)[0].items():
        # An element that named nothing promised nothing.
        if old.element != new.element and (old.element in matching.old.by_path or matching.old.table(old.element)):
            message = f"{old} is now promised of {new.element or 'no column'} instead."
            yield Change(
                message, [old.name, old.element, new.element], line=new.level.line(), about=old.about(matching)
            )


@rule(
    "service-level-removed",
    CONTRACT,
    consumers=BREAKING,
    advice="Stop relying on it, or agree on it in your own terms.",
)
def service_level_removed(matching: Matching) -> Iterator[Change]:
    """A service level is gone."""
    for old in _promises(matching)[1]:
        message = f"{old} is no longer promised; it was {old.level.amount()}."
        yield Change(
            message, [old.name, old.element], line=matching.new.line("slaProperties"), about=old.about(matching)
        )


@rule("service-level-raised", CONTRACT, producers=BREAKING)
def service_level_raised(matching: Matching) -> Iterator[Change]:
    """A service level is new or stronger. For producers this breaks only as latency or freshness."""
    for promise, change in _compared(matching, STRONGER):
        yield change._replace(spares=_binds_data(promise))
    kept, _, added = _promises(matching)
    for new in (new for new in added if new.name not in _ENDS):
        message = f"{new} is now promised: {new.level.amount()}."
        yield Change(message, line=new.level.line(), spares=_binds_data(new), about=new.about(matching))
    for old, new in kept.items():
        if (
            old.element != new.element
            and old.element not in matching.old.by_path
            and not matching.old.table(old.element)
        ):
            yield Change(
                f"{old} is now promised of {new.element or 'no column'}.", line=new.level.line(), spares=PRODUCERS
            )


@rule("end-announced", CONTRACT, consumers=WARNING, advice="Plan to move before that date.")
def end_announced(matching: Matching) -> Iterator[Change]:
    """There is an end of life or of support, where there was none."""
    for new in (new for new in _promises(matching)[2] if new.name in _ENDS):
        yield Change(f"{new} is set to {new.level.amount()}.", line=new.level.line())
