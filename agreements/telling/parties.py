"""Who is told about an agreement, and in which words."""

from datetime import datetime

from agreements.models import Agreement
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Audience
from meshgov.core.people.queries import actor_names
from meshgov.core.teams import queries as teams
from meshgov.core.templatetags.portal import last_day

MAX_QUOTED = 600


def consumer(agreement: Agreement) -> Audience:
    """Whoever asked and is still there, and those who answer for the team."""
    if agreement.consumer_user:
        return Audience(frozenset([agreement.consumer_user]))
    askers = set(agreement.requesters).intersection(teams.member_ids(agreement.consumer_team))
    return telling.team(agreement.consumer_team) | Audience(frozenset(askers))


def provider(agreement: Agreement) -> Audience:
    return telling.team(agreement.provider_team)


def day(moment: datetime) -> str:
    """A message may be read much later, so it names the day and never says "in 3 days"."""
    last = last_day(moment)
    return f"{last.day} {last:%B %Y}" + ("" if last != moment.date() else f" at {moment:%H:%M} UTC")


def said(actor_id: str, reason: str) -> str:
    return f"{actor_names([actor_id])[actor_id]}: {quoted(reason)}" if reason.strip() else ""


def quoted(typed: str) -> str:
    """On one line, so that it cannot pass for a line of ours, and short, so that it pushes none of ours out."""
    return f"“{telling.one_line(typed, MAX_QUOTED)}”"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
