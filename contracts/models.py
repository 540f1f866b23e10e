from functools import cached_property

from django.db import models
from django_fsm import FSMField, transition

from contracts.runs.models import Run  # noqa: F401  Django looks for an app's models here.
from contracts.spec import model as spec
from contracts.spec.model import ACTIVE, DEPRECATED, DRAFT, RETIRED
from contracts.spec.repairs.standard import API_VERSION
from meshgov.core.fields import Projection, StateMachine, id_field, shaped
from meshgov.core.values import Json


class Contract(StateMachine, Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    team_id = id_field(db_index=True)
    name = models.TextField()
    state = FSMField(default=DRAFT, protected=True)
    # The live version or, while there is none, the newest draft.
    current = models.ForeignKey(
        "Version", null=True, on_delete=models.DO_NOTHING, db_constraint=False, related_name="+"
    )

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> "Version":
        assert self.current
        return self.current

    @property
    def is_offered(self) -> bool:
        return self.state in (ACTIVE, DEPRECATED)

    @transition(state, source=[DRAFT, ACTIVE, DEPRECATED], target=ACTIVE)
    def publish(self) -> None: ...

    @transition(state, source=[DRAFT, ACTIVE, DEPRECATED], target=DEPRECATED)
    def deprecate(self) -> None: ...

    @transition(state, source=[DRAFT, ACTIVE, DEPRECATED], target=RETIRED)
    def retire(self) -> None: ...


class Version(Projection):
    position = models.BigIntegerField(primary_key=True)
    contract = models.ForeignKey(Contract, on_delete=models.CASCADE, related_name="versions")
    number = id_field()
    status = models.CharField(max_length=20)
    document = shaped(Json)
    odcs: Json | None = shaped(Json, null=True)
    saved_at = models.DateTimeField()
    saved_by = models.CharField(max_length=40)

    class Meta:
        ordering = ["position"]

    @cached_property
    def spec(self) -> spec.Contract:
        return spec.Contract(self.odcs or self.document | {"apiVersion": API_VERSION})


class DescribedTable(Projection):
    """The physical names of a live version's tables, to find the contracts that may share a column."""

    pk = models.CompositePrimaryKey("contract_id", "name")
    contract = models.ForeignKey(Contract, on_delete=models.CASCADE, related_name="described")
    name = id_field(db_index=True)


class Classification(Projection):
    """The highest classification that any contract gave a physical column. It outlives those contracts."""

    key = models.CharField(primary_key=True, max_length=64)
    level = models.CharField(max_length=20)


class Product(Projection):
    id = id_field(primary_key=True)
    position = models.BigIntegerField(db_index=True)
    team_id = id_field(db_index=True)
    name = id_field()
    status = id_field()
    description = models.TextField()
    tags = shaped(list[str])
    document = shaped(Json)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name


class Port(Projection):
    pk = models.CompositePrimaryKey("product_id", "name")
    product = models.ForeignKey(Product, on_delete=models.CASCADE, related_name="ports")
    name = id_field()
    rank = models.IntegerField()
    description = models.TextField()
    contract_id = id_field(db_index=True)
    server = models.TextField()
    auto_approve = models.BooleanField()

    class Meta:
        ordering = ["rank"]
