"""How apps take part in recording an event. This is the only way from a lower app up to a higher one."""

from collections.abc import Callable
from typing import Any, TypeVar

from meshgov.core.log.events import Event

F = TypeVar("F", bound=Callable[..., None])


class Hook:
    """A decorator that registers a function for some classes of event, and for their subclasses."""

    def __init__(self) -> None:
        self._functions: list[tuple[tuple[type[Event], ...], Callable[..., None]]] = []

    def __call__(self, *kinds: type[Event]) -> Callable[[F], F]:
        def register(function: F) -> F:
            self._functions.append((kinds, function))
            return function

        return register

    def run(self, event: Event, *arguments: Any) -> None:
        for kinds, function in self._functions:
            if isinstance(event, kinds):
                function(*arguments)


# (tx, event), before the event is appended. It raises to refuse the whole command.
guards = Hook()
# (recorded), live and on replay. It writes projections; it reads no clock, checks no right and calls nothing outside.
projects = Hook()
# (tx, recorded), live only, in the same transaction. It records what follows, and schedules work.
follows = Hook()
# Functions that empty a projection which is no Django model, before a replay.
resets: list[Callable[[], None]] = []
