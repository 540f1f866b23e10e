"""The typed model of a contract: the parts of ODCS on which meshgov acts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, Field

from contracts.spec.classification import RESTRICTED, highest, level_of
from meshgov.core import names
from meshgov.core.shapes import Json, Shape

DEFAULT_NOTICE = "P3M"
DRAFT, ACTIVE, DEPRECATED, RETIRED = "draft", "active", "deprecated", "retired"
STATUSES = {
    "proposed": DRAFT,
    DRAFT: DRAFT,
    ACTIVE: ACTIVE,
    "current": ACTIVE,
    DEPRECATED: DEPRECATED,
    RETIRED: RETIRED,
}
_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "y": "year", "yr": "year"}


def is_yes(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes", "on", "1")


class CustomProperty(Shape):
    property: str
    value: Any = None


class Customisable(Shape):
    custom_properties: list[CustomProperty] = []

    def custom(self, name: str) -> Any:
        return next((item.value for item in self.custom_properties if item.property.lower() == name.lower()), None)


class Element(Customisable):
    name: str = ""
    physical_name: str = ""
    business_name: str = ""
    description: str = ""
    tags: list[str] = []


class Column(Element):
    logical_type: str = ""
    physical_type: str = ""
    required: bool = False
    unique: bool = False
    primary_key: bool = False
    classification: str = ""
    # No key of ODCS, but one that people write, and that must never be overlooked.
    pii: Any = None
    examples: list[Any] = []
    properties: list["Column"] = []
    items: "Column | None" = None
    map: "dict[str, Column]" = {}

    @property
    def physical(self) -> str:
        return self.physical_name or self.name

    @property
    def is_personal(self) -> bool:
        return is_yes(self.pii) or is_yes(self.custom("pii")) or "pii" in (tag.lower() for tag in self.tags)

    def _unnamed_parts(self) -> list["Column"]:
        return [*filter(None, [self.items]), *self.map.values()]

    @property
    def fields(self) -> list["Column"]:
        """The named fields one step down. An array's items add no step."""
        return [*self.properties, *(field for part in self._unnamed_parts() for field in part.fields)]

    def _stated_levels(self) -> Iterator[str]:
        if self.is_personal:
            yield RESTRICTED
        if self.classification:
            yield level_of(self.classification)
        for part in (*self.properties, *self._unnamed_parts()):
            yield from part._stated_levels()

    @property
    def level(self) -> str:
        """The highest classification of the column and of anything nested in it."""
        return highest([level_of(self.classification), *self._stated_levels()])


class Table(Element):
    properties: list[Column] = []


class Role(Shape):
    role: str
    description: str = ""
    access: str = ""
    second_level_approvers: str = ""


class Server(Customisable):
    model_config = ConfigDict(extra="allow")

    server: str
    type: str
    description: str = ""
    environment: str = ""
    roles: list[Role] = []

    @property
    def settings(self) -> Json:
        """Host, database, location and the like: what they are depends on the type."""
        return self.model_extra or {}

    @property
    def platform(self) -> str:
        return names.platform(self.type)

    @property
    def address(self) -> str:
        if "host" in self.settings and "database" in self.settings:
            host, port, database = (str(self.settings.get(key, "")) for key in ("host", "port", "database"))
            return names.address(self.type, host, port, database)
        keys = ("account", "host", "port", "project", "catalog", "database", "dataset", "topic", "location", "path")
        return f"{self.platform}://" + "/".join(str(self.settings[k]).rstrip("/") for k in keys if k in self.settings)

    def locate(self, table: Table) -> tuple[str, str]:
        """The schema and the name of a table here. A physicalName may bring its own schema."""
        steps = names.split(table.physical_name) if table.physical_name else (table.name,)
        if len(steps) == 2 or (len(steps) == 3 and steps[0] == self.settings.get("database")):
            return steps[-2], steps[-1]
        return str(self.settings.get("schema", "")), ".".join(steps)

    def public(self) -> Json:
        return {"server": self.server, "type": self.type} | self.settings


# Stands in where a contract names no server.
NOWHERE = Server(server="", type="")


class ServiceLevel(Shape):
    model_config = ConfigDict(extra="allow")

    property: str
    value: str | int | float | bool | None = None
    unit: str | None = None
    element: str | None = None

    def amount(self) -> str:
        """`4 hours` for 4 h."""
        unit = (self.unit or "").strip()
        if (word := _UNITS.get(unit.lower())) and isinstance(self.value, int | float):
            return f"{self.value} {word}{'' if self.value == 1 else 's'}"
        return f"{'' if self.value is None else self.value} {unit}".strip()

    def stated(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Description(Shape):
    purpose: str = ""
    usage: str = ""
    limitations: str = ""


class Pricing(Shape):
    price_amount: int | float | None = None
    price_currency: str | None = None
    price_unit: str | None = None


class Support(Shape):
    channel: str = ""
    url: str = ""


@dataclass(frozen=True)
class Located:
    """A column or a nested field, with the physical column that holds it."""

    path: str
    table: Table
    column: Column
    field: Column
    # The physical names from the column down to the field.
    physical_steps: tuple[str, ...]

    def physical_path(self, server: Server) -> str:
        """With the schema, since two schemas may hold tables of one name."""
        return names.join(*filter(None, server.locate(self.table)), *self.physical_steps)

    @property
    def is_nested(self) -> bool:
        return self.field is not self.column


class Contract(Customisable):
    id: str
    version: str
    name: str = ""
    status: str = ACTIVE
    domain: str = ""
    description: Description = Description()
    tags: list[str] = []
    servers: list[Server] = []
    tables: list[Table] = Field([], alias="schema")
    sla_properties: list[ServiceLevel] = []
    price: Pricing = Pricing()
    roles: list[Role] = []
    support: list[Support] = []

    @property
    def state(self) -> str:
        return STATUSES[self.status.strip().lower()]

    @property
    def notice_period(self) -> str:
        return str(self.custom("noticePeriod") or DEFAULT_NOTICE)

    @cached_property
    def everything(self) -> list[Located]:
        """Each column, followed by its nested fields."""

        def walk(
            table: Table, column: Column, field: Column, steps: list[str], physical: list[str]
        ) -> Iterator[Located]:
            steps, physical = [*steps, field.name], [*physical, field.physical]
            yield Located(names.join(*steps), table, column, field, tuple(physical))
            for nested in field.fields:
                yield from walk(table, column, nested, steps, physical)

        return [
            found
            for table in self.tables
            for column in table.properties
            for found in walk(table, column, column, [table.name], [])
        ]

    @property
    def columns(self) -> list[Located]:
        return [found for found in self.everything if not found.is_nested]

    def by_physical_path(self, server: Server) -> dict[str, Located]:
        return {found.physical_path(server): found for found in self.everything}

    @cached_property
    def _by_path(self) -> dict[str, Located]:
        return self.by_physical_path(NOWHERE) | {found.path: found for found in self.everything}

    def find(self, path: str) -> Located | None:
        """By names, or else by physical names."""
        return self._by_path.get(names.join(*names.split(path)))

    def server_named(self, name: str) -> Server | None:
        """A contract with one server, or none, needs no name. None means that the name decides nothing."""
        if len(self.servers) <= 1:
            return self.servers[0] if self.servers else NOWHERE
        return next((server for server in self.servers if server.server == name), None)


def owner_of(document: Json) -> str:
    """The team that a contract or product names, read before the document is known to be valid."""

    def text(holder: object, key: str) -> str:
        value = holder.get(key) if isinstance(holder, dict) else None
        return value if isinstance(value, str) else ""

    custom = document.get("customProperties")
    owners = (
        [text(item, "value") for item in custom if text(item, "property") == "owner"]
        if isinstance(custom, list)
        else []
    )
    candidates = [
        text(document.get("team"), "name"),
        *owners,
        text(document, "domain"),
        text(document.get("info"), "owner"),
    ]
    return next(filter(None, candidates), "")
