from django.db import models

from agreements.models import Agreement
from agreements.terms import Price
from meshgov.core.fields import Projection, id_field, shaped


class Charge(Projection):
    """A stretch of time in which one agreement with a price was in force between the same two parties."""

    position = models.BigIntegerField(primary_key=True)
    agreement = models.ForeignKey(Agreement, on_delete=models.CASCADE, related_name="charges")
    price = shaped(Price)
    provider_team = id_field()
    consumer_team = id_field()
    consumer_user = id_field()
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)
    # It goes on from an earlier one at the same price, so a price that is paid once is not due again.
    is_continuation = models.BooleanField()

    class Meta:
        ordering = ["position"]
