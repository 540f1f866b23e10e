from compliance.policies.events import PolicyDeleted, PolicySaved
from compliance.policies.models import Policy
from meshgov.core.log.events import Recorded
from meshgov.core.log.hooks import projects


@projects(PolicySaved)
def save_policy(recorded: Recorded[PolicySaved]) -> None:
    first = Policy.objects.filter(id=recorded.event.id).values_list("position", flat=True).first()
    Policy(
        position=first or recorded.position,
        last_position=recorded.position,
        saved_at=recorded.time,
        saved_by=recorded.actor,
        **recorded.event.model_dump(),
    ).save()


@projects(PolicyDeleted)
def delete_policy(recorded: Recorded[PolicyDeleted]) -> None:
    Policy.objects.filter(id=recorded.event.id).delete()
