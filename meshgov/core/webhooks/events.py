from meshgov.core.log.events import Event, event


class WebhookSaved(Event):
    host: str
    types: list[str]


@event("webhook")
class WebhookCreated(WebhookSaved):
    """A webhook was added."""


@event("webhook")
class WebhookUpdated(WebhookSaved):
    """A webhook's address, secret or types changed."""


@event("webhook")
class WebhookDisabled(Event):
    """A receiver answered 410 Gone, so nothing more is sent to it."""


@event("webhook")
class WebhookEnabled(Event):
    """A disabled webhook was switched on again."""


@event("webhook")
class WebhookDeleted(Event):
    """A webhook was deleted."""
