"""Who can read what on one platform, found with no server and no special rights."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from agreements.provisioning import readers
from agreements.provisioning.platform import SUPERUSER, Observation, label, platform_of
from agreements.provisioning.readers import Reader
from contracts.platforms.database import require_schemas
from meshgov.core import clock
from meshgov.core.connections.location import Location
from meshgov.core.words import counted, listed

COLUMNS = ("principal", "schema", "table", "columns", "via", "personal", "behind")


def observe(at: Location, password: str | None) -> Observation:
    with platform_of(at).connect(at, password, read_only=True) as session:
        return session.observe()


@dataclass(frozen=True)
class Audit:
    place: str
    platform: str
    time: datetime
    schemas: Collection[str]
    table_count: int
    readers: list[Reader]
    # Views in other schemas through which data of the chosen ones can be read.
    outside_views: list[str]

    @property
    def superusers(self) -> list[str]:
        return sorted({reader.principal for reader in self.readers if reader.standing == SUPERUSER})

    @property
    def telling(self) -> list[Reader]:
        """Without the superusers, who would fill a row for every table."""
        return [reader for reader in self.readers if reader.standing != SUPERUSER]

    def exposure(self) -> dict[str, list[Reader]]:
        """For each login, the likely personal data that it reads without owning it."""
        found = defaultdict(list)
        for reader in self.readers:
            if not reader.standing and (reader.personal or reader.personal_behind):
                found[reader.principal].append(reader)
        return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))

    def summary(self) -> list[str]:
        logins, exposure = {reader.principal for reader in self.readers}, self.exposure()
        tables = {reader.label for rows in exposure.values() for reader in rows}
        lines = [f"{counted(len(logins), 'login')} can read something in {self.place}."]
        if exposure:
            lines.append(
                f"Apart from owners and superusers, {counted(len(exposure), 'login')} can read likely personal data, "
                f"in {counted(len(tables), 'table')}."
            )
        if self.superusers:
            lines.append(f"Superusers read everything: {listed(self.superusers, most=20)}.")
        if self.outside_views:
            lines.append(f"Views in other schemas also show this data: {listed(self.outside_views)}. Audit those too.")
        return lines


def audit(at: Location, password: str | None, schemas: Collection[str]) -> Audit:
    seen = observe(at, password)
    require_schemas(schemas, (schema for schema, _ in seen.tables))
    inside = {table for table in seen.tables if not schemas or table[0] in schemas}
    rows = (reader for reader in readers.everyone(seen) if not schemas or reader.schema in schemas)
    views = (t for t in seen.tables if t not in inside and any(cell[:2] in inside for cell in seen.behind(t)))
    found = readers.most_telling_first(rows)
    return Audit(str(at), seen.title, clock.now(), schemas, len(inside), found, sorted(map(label, views)))
