"""What an event is, how it is stored, and how it is shown to the outside."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Generic, TypeVar
from uuid import UUID

from meshgov.core.errors import Unavailable
from meshgov.core.log.models import Entry
from meshgov.core.shapes import Shape
from meshgov.core.values import Json, to_json

# The names that Data Mesh Manager's clients know keep its prefix.
SHARED = "com.datamesh-manager.events"
OURS = "meshgov.events"


class Event(Shape):
    """A fact about the resource `id`. Its class name and its fields are a public format for ever."""

    resource: ClassVar[str]
    cloud_type: ClassVar[str]
    # To change a payload, append a function that turns the last version's data into the new one's.
    upcasters: ClassVar[tuple[Callable[[Json], Json], ...]] = ()

    id: str


E = TypeVar("E", bound=Event)
E_co = TypeVar("E_co", bound=Event, covariant=True)
CATALOGUE: dict[str, type[Event]] = {}


def event(resource: str, prefix: str = OURS) -> Callable[[type[E]], type[E]]:
    def register(kind: type[E]) -> type[E]:
        kind.resource, kind.cloud_type = resource, f"{prefix}.{kind.__name__}Event"
        CATALOGUE[kind.__name__] = kind
        return kind

    return register


def digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()


def stamp(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Recorded(Generic[E_co]):
    """An event in its place in the log."""

    position: int
    uuid: UUID
    time: datetime
    actor: str
    event: E_co

    @property
    def name(self) -> str:
        return type(self.event).__name__

    def entry(self, previous: str) -> Entry:
        body = to_json(
            {
                "position": self.position,
                "previous": previous,
                "uuid": str(self.uuid),
                "time": stamp(self.time),
                "actor": self.actor,
                "resource": self.event.resource,
                "name": self.name,
                "version": len(self.event.upcasters) + 1,
                "data": self.event.dump(),
            }
        )
        return Entry(
            self.position, self.uuid, self.name, self.event.resource, self.event.id, self.time, body, digest(body)
        )

    def cloud_event(self) -> Json:
        return {
            "specversion": "1.0",
            "id": str(self.uuid),
            "type": self.event.cloud_type,
            "source": "urn:meshgov",
            "subject": self.event.id,
            "time": stamp(self.time),
            "sequence": self.position,
            "datacontenttype": "application/json",
            "principal": self.actor,
            "data": self.event.dump() | {"timestamp": stamp(self.time)},
        }


def read(body: str) -> Recorded[Event]:
    stored = json.loads(body)
    kind = CATALOGUE.get(stored["name"])
    if kind is None or stored["version"] > len(kind.upcasters) + 1:
        detail = f"Event {stored['position']} ({stored['name']}) was written by a newer meshgov. Upgrade this one."
        raise Unavailable("newer-store", detail)
    data = stored["data"]
    for upcast in kind.upcasters[stored["version"] - 1 :]:
        data = upcast(data)
    time = datetime.fromisoformat(stored["time"])
    return Recorded(stored["position"], UUID(stored["uuid"]), time, stored["actor"], kind.model_validate(data))
