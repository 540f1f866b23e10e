"""Tells owners what is theirs to review, and administrators what only they can settle."""

from datetime import UTC, datetime, time, timedelta

from django.db.models import Min
from django.urls import reverse

from agreements import leavers
from agreements.models import APPROVED, Agreement
from agreements.naming import named
from agreements.provisioning import brake
from agreements.provisioning.events import RemovalsHeld
from agreements.review.service import open_to_review
from contracts.events import DataProductUpdated
from meshgov.core.log import queries as log
from meshgov.core.log.commands import Tx
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import follows
from meshgov.core.messages import telling
from meshgov.core.messages.telling import Note
from meshgov.core.people.events import UserDeactivated
from meshgov.core.people.models import ADMIN, User
from meshgov.core.teams.models import team_name
from meshgov.core.words import counted, listed
from meshgov.core.work import schedule

REMIND_EVERY_DAYS = 30


@schedule.handler("tell-review", queue=schedule.SLOW)
def tell_of_review(team_id: str, now: datetime) -> datetime | None:
    """One message for all that is new, and again each month for what stays overdue."""
    today = now.date()
    rows = list(open_to_review(today).filter(provider_team=team_id).defer("deal", "basis"))
    late = {a.position: (today - a.reassess_on).days for a in rows if a.reassess_on and a.reassess_on <= today}
    if rows:
        keys = [f"review/{team_id}/{a.position}/inherited" for a in rows if a.inherited]
        keys += [
            f"review/{team_id}/{a.position}/{a.reassess_on}/{late[a.position] // REMIND_EVERY_DAYS}"
            for a in rows
            if a.position in late
        ]
        to = telling.team(team_id)
        inherited = sum(a.inherited for a in rows)
        counts = {"inherited, and never approved": inherited, "due for reassessment": len(late)}
        text = "".join(f"{count:,} {words}.\n" for words, count in counts.items() if count)
        text += f"\n{listed(named(rows))}. Access goes on meanwhile."
        subject = f"{team_name(team_id)} has {counted(len(rows), 'agreement')} to keep or remove"
        telling.tell(
            to if to.people else to | telling.with_role(ADMIN), Note(subject, text, reverse("review"), "Review"), *keys
        )
    coming = Agreement.objects.filter(provider_team=team_id, state=APPROVED, reassess_on__gt=today)
    days = [today + timedelta(days=REMIND_EVERY_DAYS - overdue % REMIND_EVERY_DAYS) for overdue in late.values()]
    days += filter(None, [coming.aggregate(next=Min("reassess_on"))["next"]])
    return datetime.combine(min(days), time(), UTC) if days else None


@follows(RemovalsHeld)
def tell_of_hold(tx: Tx, recorded: Recorded[RemovalsHeld]) -> None:
    id, count = recorded.event.id, counted(len(recorded.event.access_ids), "agreement")
    text = "They are still in force, so this may be a slip. Their grants stay until you confirm, or mend the cause."
    note = Note(f"A pass on {id} would cut off {count}", text, reverse("connection", args=[id]), "Decide", True)
    telling.tell(telling.with_role(ADMIN), note, f"hold/{brake.hold_of(id).position}")


@follows(UserDeactivated)
def look_after_leaver(tx: Tx, recorded: Recorded[UserDeactivated]) -> None:
    schedule.now("tell-leaver", recorded.event.id)


@schedule.handler("tell-leaver", queue=schedule.SLOW)
def tell_of_leaver(user_id: str, now: datetime) -> None:
    user, left = User.objects.get(id=user_id), log.latest(UserDeactivated, user_id)
    if left and not user.is_active and (lines := leavers.in_words(leavers.remainder(user))):
        page = reverse("person", args=[user.email])
        note = Note(f"{user} has left, and something remains to be done", "\n\n".join(lines), page, "See what remains")
        telling.tell(telling.with_role(ADMIN), note, f"leaver/{left.position}")


@follows(DataProductUpdated)
def tell_of_handover(tx: Tx, recorded: Recorded[DataProductUpdated]) -> None:
    event = recorded.event
    if old := event.handed_from:
        text = (
            f"It belonged to {team_name(old)}. Its contracts and agreements went with it, and nobody's access changed."
        )
        subject = f"{event.name} now belongs to {team_name(event.team_id)}"
        note = Note(subject, text, reverse("product", args=[event.id]), "See the product")
        telling.tell((telling.team(old) | telling.team(event.team_id)).without(tx.actor.id), note)
        schedule.now("tell-review", event.team_id)
