from django.db import models
from django_fsm import FSMField, transition

from agreements.gate.events import Announced
from agreements.models import Agreement
from contracts.events import Finding
from meshgov.core.fields import Projection, StateMachine, id_field, shaped
from meshgov.core.values import Json

OPEN, PUBLISHED, WITHDRAWN = STATES = ("open", "published", "withdrawn")
ACCEPTED, OBJECTED = "accepted", "objected"


class Proposal(StateMachine, Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    contract_id = id_field(db_index=True)
    state = FSMField(default=OPEN, protected=True)
    revision = models.IntegerField()
    version = id_field()
    base_version = id_field()
    reason = models.TextField()
    candidate = shaped(Json)
    findings = shaped(list[Finding])
    created_at = models.DateTimeField()
    created_by = models.CharField(max_length=40)
    closed_at = models.DateTimeField(null=True)
    closing_reason = models.TextField(default="")

    class Meta:
        ordering = ["position"]

    @transition(state, source=OPEN, target=OPEN)
    def update(self) -> None: ...

    @transition(state, source=OPEN, target=PUBLISHED)
    def publish(self) -> None: ...

    @transition(state, source=OPEN, target=WITHDRAWN)
    def withdraw(self) -> None: ...


class Notice(Projection):
    """What a proposal means for one agreement, and what its consumer said."""

    position = models.BigIntegerField(primary_key=True)
    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="notices")
    agreement = models.ForeignKey(Agreement, on_delete=models.CASCADE, related_name="notices")
    announced = shaped(list[Announced])
    # Empty again once there are findings that it did not cover.
    answer = models.CharField(max_length=10, default="")
    reason = models.TextField(default="")
    answered_by = models.CharField(max_length=40, default="")
    answered_at = models.DateTimeField(null=True)
    # In the log, of the last answer that was given for this very agreement.
    answered_position = models.BigIntegerField(default=0)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["proposal", "agreement"], name="one_notice")]

    @property
    def findings(self) -> list[Finding]:
        return [item.finding for item in self.announced]


class Override(Projection):
    """An agreement that an emergency broke."""

    pk = models.CompositePrimaryKey("position", "agreement_id")
    position = models.BigIntegerField()
    agreement = models.ForeignKey(Agreement, on_delete=models.CASCADE, related_name="overrides")
    version = id_field()
    base_version = id_field()
    reason = models.TextField()
    findings = shaped(list[Finding])
    at = models.DateTimeField(db_index=True)

    class Meta:
        ordering = ["position"]
