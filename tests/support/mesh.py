"""meshgov inside the test's own process, under a clock that the test moves."""

import json
from datetime import UTC, datetime, timedelta

from django.apps import apps
from django.db import connection
from django.test import Client

from meshgov.core.actors import OPERATOR
from meshgov.core.fields import Projection
from meshgov.core.people import commands, queries
from meshgov.core.work import runner, schedule
from meshgov.core.work.models import Work
from tests.support.api import PEOPLE, Api, email


class InProcess(Api):
    # Monitors start a process for each check, so only the tests that are about them let them run.
    monitors = False

    def __init__(self):
        self.now, self.keys, self.client = datetime(2027, 1, 31, 12, tzinfo=UTC), {}, Client()

    def add_people(self):
        for name, roles in PEOPLE.items():
            self.add_person(name, *roles)

    def add_person(self, name, *roles):
        user = commands.put_person(OPERATOR, email(name), name=name.title(), roles=roles)
        self.keys[name] = commands.issue_key(OPERATOR, user_id=user.id)[1]

    def add_team_key(self, team):
        self.keys[f"{team}-key"] = commands.issue_key(OPERATOR, team_id=team)[1]

    def call(self, who, method, path, body=None, **query):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        headers = {"x-api-key": self.keys[who]} if who else {}
        return self.client.generic(
            method, f"/api/{path}", data, "application/json", headers=headers, query_params=query
        )

    def browser(self, who):
        client = Client()
        client.force_login(queries.person(email(who)))
        return client

    def work(self, at=None, **later):
        """Moves the clock, then lets the workers do all that is due."""
        self.now = datetime.fromisoformat(at).replace(tzinfo=UTC) if at else self.now + timedelta(**later)
        while sum(runner.run_due(queue, () if self.monitors else ("monitor-",)) for queue in schedule.SLOTS):
            pass
        assert not Work.objects.filter(attempts__gt=0).exists(), "a job raised; see the captured log"

    def reconcile(self):
        self.work(minutes=5)

    def granted(self, *args, **terms):
        agreement = self.approved(*args, **terms)
        self.work()
        assert self.status(agreement["id"]) == "provisioned", self.get(agreement["id"])["provisioning"]

    def diagnostics(self, id="a1"):
        return self.get(id)["provisioning"]["diagnostics"]


def projections():
    """Every row of every projection, as the database holds it."""
    tables = [model._meta.db_table for model in apps.get_models() if issubclass(model, Projection)]
    with connection.cursor() as cursor:
        rows = {}
        for table in [*tables, "contracts_search"]:
            cursor.execute(f"SELECT * FROM {table}")
            rows[table] = sorted(map(repr, cursor.fetchall()))
        return rows
