"""The grants that others made for what an agreement covers: how to revoke each, and who else would lose by it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from agreements.provisioning.platform import Cell, Observation, TableName, Way, by_table, label
from meshgov.core.words import listed


@dataclass(frozen=True)
class OldGrant:
    via: str
    tables: list[str]
    # Both empty where there is nothing to revoke, as for an owner.
    revoke: list[str]
    undo: list[str]
    # Why it is not safe to run yet.
    cautions: list[str]


class Leftovers:
    def __init__(self, seen: Observation, ending: Iterable[tuple[str, Collection[Cell]]]) -> None:
        """`ending` is what each principal is meant to lose, which is no reason for caution."""
        self.seen, self._removal = seen, cache(self._find_removal)
        self._meant: defaultdict[str, set[Cell]] = defaultdict(set)
        for principal, cells in ending:
            for login in seen.logins_of(principal) if cells else ():
                self._meant[login].update(cells)

    def of(self, principal: str, cells: Collection[Cell]) -> list[OldGrant]:
        found: defaultdict[tuple[str, Hashable], list[str]] = defaultdict(list)
        for table, columns in sorted(by_table(cells).items()):
            for way in self.seen.ways_to(principal, table):
                if not way.carrier and not set(columns).isdisjoint(way.columns):
                    found[way.words, way.source].append(label(table))
        return [OldGrant(words, tables, *self._removal(source)) for (words, source), tables in found.items()]

    def _find_removal(self, source: Hashable) -> tuple[list[str], list[str], list[str]]:
        if source is None:
            return [], [], []
        removal = self.seen.removal(source)
        losses = {login: lost for login, cells in self._losses(source).items() if (lost := cells - self._meant[login])}
        cautions = [f"{login} would lose {listed(sorted(lost), most=4)}." for login, lost in list(losses.items())[:5]]
        cautions += [f"So would {listed(list(losses)[5:])}."] if len(losses) > 5 else []
        return removal.revoke, removal.undo, [*cautions, *self._switches(source, losses), *removal.breaks]

    def _switches(self, source: Hashable, losers: Collection[str]) -> list[str]:
        """A session runs as one role, so a job that says SET ROLE, or would have to, must be changed first."""
        found = {}
        for login, table, way in self._users.get(source, ()):
            ours = [other.assume for other in self.seen.ways_to(login, table) if other.carrier]
            if ours and way.assume not in ours and login not in losers and not self._stands(login, table, source):
                change = f"say SET ROLE {ours[0]}" if all(ours) else f"stop saying SET ROLE {way.assume}"
                found[login] = f"{login} keeps its access, but its jobs must first {change}."
        return list(found.values())[:5]

    def _stands(self, login: str, table: TableName, source: Hashable) -> bool:
        return any(way.standing and not way.assume and way.source != source for way in self.seen.ways_to(login, table))

    @cached_property
    def _users(self) -> dict[Hashable, list[tuple[str, TableName, Way]]]:
        users = defaultdict(list)
        for login in self.seen.logins():
            for table, ways in self.seen.ways(login).items():
                for way in (way for way in ways if way.source is not None):
                    users[way.source].append((login, table, way))
        return users

    def _losses(self, source: Hashable) -> dict[str, set[Cell]]:
        """Another old grant saves nobody, since it may be the next to go. Nor does an owner that must be assumed."""
        losses: defaultdict[str, set[Cell]] = defaultdict(set)
        for login, table, way in self._users.get(source, ()):
            safe = [
                other.columns
                for other in self.seen.ways_to(login, table)
                if other.carrier or (other.standing and other.source != source and (way.assume or not other.assume))
            ]
            losses[login] |= {Cell(*table, column) for column in set(way.columns).difference(*safe)}
        return losses
