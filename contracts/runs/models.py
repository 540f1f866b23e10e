from django.db import models

from contracts.runs.report import Report
from meshgov.core.fields import id_field, shaped


class Run(models.Model):
    """One run of a contract's checks. A measurement: no event holds its checks, and it is kept for a time."""

    # The id that its sender gave it. The primary key orders the runs of one instant.
    key = id_field(unique=True)
    contract_id = id_field()
    # When it ended, but no later than it arrived: a wrong clock must not keep a run on top.
    ended_at = models.DateTimeField()
    posted_at = models.DateTimeField(db_index=True)
    posted_by = models.CharField(max_length=40)

    # What a list shows, so that it need not load the reports.
    result = models.CharField(max_length=10)
    counts = shaped(dict[str, int])
    version = id_field()
    server = models.TextField()
    is_partial = models.BooleanField()
    # A team posted it about the data that consumers read: not a candidate version, a developer's server or a file.
    is_live = models.BooleanField(default=False)

    report = shaped(Report)

    class Meta:
        ordering = ["-ended_at", "-id"]
        indexes = [models.Index(fields=["contract_id", "-ended_at", "-id"], name="run_by_contract")]
