"""When nobody looked. Only a look that is on record counts as one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import AwareDatetime

from compliance.auditor.past.ledger import Ledger, Link
from compliance.auditor.past.times import Stretch, joined, stamp, within, without
from meshgov.core.shapes import Shape
from meshgov.core.values import Json
from meshgov.core.words import listed

ACCESS, MONITORS, LEVELS = "access", "monitors", "service levels"
UNCONNECTED, UNREACHABLE, SILENT, UNCHECKED = "not-connected", "unreachable", "no-pass", "not-checked"
CAUSES = {
    UNCONNECTED: "meshgov had no connection to it",
    UNREACHABLE: "it could not be reached",
    SILENT: "no look is on record, so meshgov was down or behind",
    UNCHECKED: "no check came to a result",
}
# The address of a contract that names no server.
NOWHERE = "://"


class Passes(Shape):
    """A run of the reconciler's passes."""

    connection: str
    address: str
    first_at: AwareDatetime
    last_at: AwareDatetime
    slack_seconds: float
    error: str

    @property
    def slack(self) -> timedelta:
        return timedelta(seconds=self.slack_seconds)


class Watched(Shape):
    """One service level, and the times in which the monitors knew whether it was met."""

    data_contract_id: str
    server: str
    promise: str
    began_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    slack_seconds: float
    known: list[tuple[AwareDatetime, AwareDatetime]]


class Gap(NamedTuple):
    stretch: Stretch
    of: str
    place: str
    cause: str
    connection: str = ""
    detail: str = ""

    @property
    def why(self) -> str:
        return CAUSES[self.cause]

    def dump(self) -> Json:
        return {
            "of": self.of,
            "place": place_name(self.place),
            "connection": self.connection or None,
            "from": stamp(self.stretch.start),
            "until": stamp(self.stretch.end),
            "seconds": round(self.stretch.seconds),
            "cause": self.cause,
            "detail": self.detail or None,
        }


def place_name(address: str) -> str:
    return "no named server" if address == NOWHERE else address


def _covered(seen: list[Stretch], whole: Stretch, before: timedelta, after: timedelta) -> list[Stretch]:
    """The wait for the first look, and the time since the last, are like any time between two looks."""
    if not seen:
        return []
    ends = [(Stretch(whole.start, seen[0].start), before), (Stretch(seen[-1].end, whole.end), after)]
    return seen + [end for end, slack in ends if 0 < end.seconds <= slack.total_seconds()]


def runs_of(link: Link, passes: Iterable[Passes]) -> list[Passes]:
    ours = (run for run in passes if (run.connection, run.address) == (link.connection_id, link.address))
    return [run for run in ours if Stretch(run.first_at, run.last_at).meets(link.stretch)]


def _while_connected(link: Link, runs: list[Passes], since: datetime, now: datetime) -> Iterator[Gap]:
    whole = Stretch(link.stretch.start, min(link.stretch.end, now))
    seen = [Stretch(run.first_at, run.last_at) for run in runs if not run.error]
    before, after = (timedelta() if not runs or runs[at].error else runs[at].slack for at in (0, -1))
    failures = [run for run in runs if run.error]
    for hole in without([whole], _covered(seen, whole, before, after)):
        if hole.end < since:
            continue
        inside = (run for run in failures if hole.start <= run.last_at and run.first_at <= hole.end)
        failed = [(Stretch(run.first_at - run.slack, run.last_at + run.slack), run.error) for run in inside]
        for part in joined(within((stretch for stretch, _ in failed), hole)):
            error = next(error for stretch, error in reversed(failed) if stretch.meets(part))
            yield Gap(part, ACCESS, link.address, UNREACHABLE, link.connection_id, error)
        for part in without([hole], (stretch for stretch, _ in failed)):
            yield Gap(part, ACCESS, link.address, SILENT, link.connection_id)


def of_access(address: str, ledger: Ledger, passes: list[Passes], since: datetime, now: datetime) -> list[Gap]:
    """The times at which the reconciler did not see who can read at this place."""
    links = [link for link in ledger.links if link.address == address and link.stretch.start <= now]
    apart = without([Stretch(since, now)], (link.stretch for link in links))
    found = [Gap(stretch, ACCESS, address, UNCONNECTED) for stretch in apart]
    found += [gap for link in links for gap in _while_connected(link, runs_of(link, passes), since, now)]
    return sorted(gap for gap in found if gap.stretch.seconds > 0)


def cut_to(gaps: Iterable[Gap], *bounds: Stretch) -> list[Gap]:
    return [gap._replace(stretch=part) for gap in gaps for part in within([gap.stretch], *bounds) if part.seconds > 0]


def _of_levels(watched: Iterable[Watched], now: datetime) -> Iterator[Gap]:
    promises = defaultdict[tuple[Stretch, str, str], list[str]](list)
    for level in watched:
        whole, slack = Stretch(level.began_at, min(level.ended_at or now, now)), timedelta(seconds=level.slack_seconds)
        known = joined(Stretch(*span) for span in level.known)
        for hole in without([whole], _covered(known, whole, slack, slack)):
            promises[hole, level.data_contract_id, level.server].append(level.promise)
    for (hole, contract_id, server), words in promises.items():
        place = f"{contract_id} on {server}" if server else contract_id
        yield Gap(hole, LEVELS, place, UNCHECKED, detail=listed(dict.fromkeys(words), most=len(words)))


def in_period(
    ledger: Ledger, passes: list[Passes], watched: list[Watched], period: Stretch, now: datetime
) -> list[Gap]:
    found = list(_of_levels(watched, now))
    for address, times in ledger.relied_on().items():
        found += cut_to(of_access(address, ledger, passes, period.start, now), *times)
    for outage in ledger.outages.values():
        connection = outage.connection_id
        links = (x for x in ledger.links if x.connection_id == connection and x.stretch.meets(outage.stretch))
        place = next((link.address for link in links), connection)
        found.append(Gap(outage.stretch, MONITORS, place, UNREACHABLE, connection, f"Incident {outage.incident_id}"))
    return sorted(cut_to(found, period))
