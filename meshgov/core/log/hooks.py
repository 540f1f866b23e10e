"""How apps take part in recording an event. This is the only way from a lower app up to a higher one."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Hook:
    """A decorator that registers a function for some classes of event or submission, and for their subclasses."""

    def __init__(self) -> None:
        self._functions: list[tuple[tuple[type, ...], Callable[..., Any]]] = []

    def __call__(self, *kinds: type) -> Callable[[F], F]:
        def register(function: F) -> F:
            self._functions.append((kinds, function))
            return function

        return register

    def run(self, subject: object, *arguments: Any) -> list[Any]:
        return [function(*arguments) for kinds, function in self._functions if isinstance(subject, kinds)]


# (tx, event), before the event is appended. It raises to refuse the whole command.
# A command also passes a `Submission` through it, for what depends on a person's intent and not on the event alone.
guards = Hook()
# (submission), with or without the log's lock. It returns the policies that are not met, and writes nothing.
reviews = Hook()
# (recorded), live and on replay. It writes projections; it reads no clock, checks no right and calls nothing outside.
projects = Hook()
# (tx, recorded), live only, in the same transaction. It records what follows, and schedules work.
follows = Hook()
# Functions that empty a projection which is no Django model, before a replay.
resets: list[Callable[[], None]] = []
