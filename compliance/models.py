"""Django looks for an app's models here."""

from compliance.incidents.models import Incident
from compliance.levels.models import Promise, Span
from compliance.monitors.models import Coverage, Found, Look, Spent, Stage, Ticket, Watch

__all__ = ["Coverage", "Found", "Incident", "Look", "Promise", "Span", "Spent", "Stage", "Ticket", "Watch"]
