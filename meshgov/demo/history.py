"""Months of sample history, made by the real commands and workers under a clock that is set back."""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from agreements.commands import negotiation, progress
from agreements.commands.actions import ACTIONS
from agreements.gate import proposals
from agreements.gate.proposals import AnswerBody, ProposalBody
from agreements.provisioning.models import Sighting
from agreements.terms import AccessBody, Report
from compliance.dashboard import stops
from compliance.policies.commands import put_policy
from contracts.commands.contracts import put_contract
from contracts.commands.products import put_product
from contracts.formats.loading import load_value
from contracts.runs.commands import post_run
from meshgov.core import clock
from meshgov.core.actors import OPERATOR, Actor
from meshgov.core.connections.commands import ConnectionBody, put_connection
from meshgov.core.errors import Conflict
from meshgov.core.people import commands as people
from meshgov.core.people.queries import person
from meshgov.core.shapes import parse
from meshgov.core.teams.commands import TeamBody, put_team
from meshgov.core.values import Json
from meshgov.core.webhooks.commands import WebhookBody, put_webhook
from meshgov.core.work import runner, schedule
from meshgov.demo import sample
from meshgov.demo.warehouse import Warehouse

CONNECTOR = "receiver"
_POLICIES = {
    "block": ("personal-data-classified", "ports-have-contracts"),
    "warn": ("columns-described", "restricted-access-ends", "no-access-while-overdue"),
}

_ORDERS_USAGE = {"usage": "Count revenue by placed_at. For booked figures, use Monthly Revenue."}


def _actor(name: str) -> Actor:
    return Actor.of(person(sample.email(name)))


class History:
    def __init__(self, warehouse: Warehouse | None) -> None:
        self.warehouse, self.today = warehouse, datetime.now(UTC)
        self.now = self.today - timedelta(days=420)
        # What the receiver has to report. There is no server to take it yet.
        self.reports: list[tuple[str, str]] = []

    def make(self, webhook: Json, await_warehouse: Callable[[], object]) -> None:
        with clock.using(lambda: self.now):
            self._found(webhook)
            await_warehouse()
            if self.warehouse:
                put_connection(_actor("admin"), "warehouse", parse(ConnectionBody, self.warehouse.connection()))
            self._last_year()
            self._this_year()
            self._this_month()
            self._today()
            self._work()

    def _found(self, webhook: Json) -> None:
        for name, (full_name, *roles) in (
            sample.mesh()["people"] | {CONNECTOR: ["The sample receiver", "connector"]}
        ).items():
            people.put_person(OPERATOR, sample.email(name), name=full_name, roles=roles)
        for team_id in sample.mesh()["teams"]:
            put_team(_actor("admin"), team_id, parse(TeamBody, sample.team(team_id)))
        put_webhook(_actor("admin"), "sample-receiver", parse(WebhookBody, webhook))
        for product_id in sample.mesh()["products"]:
            put_product(self._publish(product_id), product_id, sample.product(product_id))

    def _last_year(self) -> None:
        self._ask(
            "fiona",
            "books",
            "orders",
            "order_id placed_at amount country",
            "Booking revenue and VAT in the monthly close.",
            product="revenue",
        )
        self._do("paula", "approve", "books")
        self._on(300)
        self._ask(
            "lena", "complaints", "tickets", "order_id topic", "Finding the carriers that cause the most complaints."
        )
        self._do("noor", "approve", "complaints")
        self._ask(
            "yuki", "demand", "orders", "placed_at amount", "Training the weekly demand forecast.", product="forecast"
        )
        self._do("tomas", "approve", "demand")
        self._ask(
            "carl", "feed", "assortment", "sku title category list_price", "The product feed for shopping adverts."
        )
        self._ask("ben", "thesis", "shipments", "carrier delivered_at", "My thesis on delivery times.", personal=True)
        self._ask(
            "sam",
            "reorder",
            "forecast",
            "sku week expected_units",
            "Reordering stock before it runs out.",
            product="stock",
        )

    def _this_year(self) -> None:
        self._on(180)
        self._ask(
            "fiona", "fees", "payments", "payment_id method fee card_last4", "Checking the payment providers' invoices."
        )
        fewer = {"columns": ["payments.payment_id", "payments.method", "payments.fee"]}
        self._do(
            "paula", "counter", "fees", "Invoices match on the payment id, so you need no card digits.", terms=fewer
        )
        self._do("fiona", "accept", "fees", revision=2)
        self._ask(
            "mia",
            "newsletter",
            "profiles",
            "segment newsletter_consent email",
            "Sending the newsletter to those who agreed to it.",
        )
        self._do("noor", "approve", "newsletter")
        self._do("olga", "approve", "newsletter", "Consent is checked for each mailing.")
        self._ask(
            "yuki", "sessions", "clicks", "session_id seen_at page", "Features for the churn model.", product="churn"
        )
        self._do("carl", "approve", "sessions")
        self._ask("carl", "lookalikes", "profiles", "full_name email", "Uploading audiences to an advertising network.")
        self._do("olga", "reject", "lookalikes", "Customers have not agreed to their addresses leaving the company.")
        self._publish("orders", "1.0.1", **_ORDERS_USAGE)
        self._incident("clicks", missing=4180, hours=5)
        self._on(110)
        self._incident("churn", missing=12, hours=26)
        wider = {"columns": ["orders.placed_at", "orders.amount", "orders.country"]}
        self._do(
            "paula", "approve", self._do("yuki", "amend", "demand", "We now forecast for each country.", terms=wider)
        )
        self._ask("noor", "winback", "churn", "customer_id score", "Calling customers who are about to leave.")
        self._do("yuki", "approve", "winback")
        self._do("lena", "cancel", "complaints", "The carrier review is finished.")
        people.deactivate(_actor("admin"), sample.email("ben"))
        self._ask("sam", "margins", "revenue", "month margin", "Working out what free delivery costs us.")
        self._do("sam", "withdraw", "margins", "Finance sent us the figure.")

    def _this_month(self) -> None:
        self._on(60)
        self._ask("fiona", "groups", "assortment", "sku category", "Splitting revenue by category.", product="revenue")
        self._ask("sam", "labels", "assortment", "sku title", "Printing shelf labels.", product="stock")
        self._work()
        self._try_dropping("payments", "fee")
        self._on(40)
        self._ask(
            "mia",
            "returns",
            "orders",
            "placed_at amount channel",
            "Working out what each campaign earns.",
            product="campaigns",
        )
        self.now += timedelta(hours=19)
        self._do("tomas", "approve", "returns")
        self._incident("forecast", missing=3, hours=2)
        self._on(15)
        self._incident("clicks", missing=57, hours=1)
        inherited = {
            "provider": {"dataProductId": "orders", "outputPortId": sample.port_of("orders")},
            "consumer": {"teamId": "finance"},
            "info": {"purpose": "Not known. old_reports could read this before there were agreements."},
            "terms": {"columns": ["orders.placed_at", "orders.amount"], "principal": "old_reports"},
        }
        negotiation.put_access(_actor("admin"), "old-reports", parse(AccessBody, inherited | {"inherited": True}))
        self._do("noor", "cancel", "winback", "The calls did not pay for themselves.")
        start = (self.today + timedelta(days=20)).date()
        self._ask(
            "fiona",
            "budget",
            "campaigns",
            "campaign day spend",
            "Next year's budget.",
            startDate=start,
            endDate=start + timedelta(days=60),
        )
        self._do("carl", "approve", "budget")
        self._publish("tickets", "1.1.0", status="deprecated")
        self._publish("orders", "1.1.0", status="draft", **_ORDERS_USAGE)
        why = "Orders will get a billing country too, so the name must say which country this is."
        self._announce("orders", "country", "ship_to_country", why, **_ORDERS_USAGE)
        self._announce("assortment", "list_price", "gross_price", "People keep taking it for the price without VAT.")
        self._later()
        objection = AnswerBody(access_id="books", reason="Not before the annual audit is signed off, please.")
        proposals.object_to(_actor("fiona"), "ship_to_country", objection)
        self._on(3)
        self._ask(
            "carl",
            "offers",
            "churn",
            "customer_id score main_reason",
            "Choosing who gets a discount in the spring mailing.",
        )
        cheaper = {
            "columns": ["churn.customer_id", "churn.score"],
            "price": {"amount": 300, "currency": "EUR", "per": "month"},
        }
        self._do(
            "yuki",
            "counter",
            "offers",
            "main_reason is still experimental. Without it, the price is lower.",
            terms=cheaper,
        )
        self._ask(
            "noor",
            "refunds",
            "payments",
            "order_id outcome card_last4",
            "Letting agents confirm a refund while the customer is on the phone.",
        )
        self._do("tomas", "approve", "refunds")
        self._ask(
            "sam",
            "routes",
            "orders",
            "order_id placed_at country customer_id",
            "Planning tomorrow's delivery routes.",
            product="shipments",
        )

    def _today(self) -> None:
        """The warehouse has a fault of its own, for the monitors to find. Without one, a team's run reports one."""
        self.now = self.today - timedelta(hours=3)
        for effect, ids in _POLICIES.items():
            for policy_id in ids:
                put_policy(_actor("olga"), policy_id, {"effect": effect})
        self._post("clicks")
        self._post("churn")
        self._post("forecast", missing=0 if self.warehouse else 8)
        self.now = self.today

    def _try_dropping(self, product_id: str, column: str) -> None:
        candidate, owner = self._contract(product_id, "2.0.0", "active", {})
        table = candidate["schema"][0]
        table["properties"] = [one for one in table["properties"] if one["name"] != column]
        with stops.counting(), contextlib.suppress(Conflict):
            put_contract(owner, product_id, load_value(candidate))

    def _incident(self, product_id: str, missing: int, hours: int) -> None:
        self._post(product_id)
        self._post(product_id, missing)
        self._work()
        self.now += timedelta(hours=hours)
        self._post(product_id)

    def _post(self, product_id: str, missing: int = 0) -> None:
        """A sample run from a team's own pipeline, on a platform that meshgov is not connected to."""
        self._later()
        check = {
            "type": "required",
            "name": "has a value",
            "model": product_id,
            "field": sample.columns(product_id)[0][0],
        }
        fault = {"result": "failed", "reason": f"{missing:,} values are missing", "failedNumber": missing}
        check |= fault if missing else {"result": "passed"}
        _, owner = self._contract(product_id, "1.0.0", "active", {})
        post_run(owner, {"dataContractId": product_id, "server": "prod", "checks": [check]})

    def _announce(self, product_id: str, old: str, new: str, reason: str, **description: str) -> None:
        """Proposes to rename a column."""
        self._later()
        candidate, owner = self._contract(product_id, "2.0.0", "active", description)
        column = next(column for column in candidate["schema"][0]["properties"] if column["name"] == old)
        column.update(name=new, customProperties=[{"property": "renamedFrom", "value": old}])
        proposals.put_proposal(
            owner, new, ProposalBody(data_contract_id=product_id, candidate=candidate, reason=reason)
        )

    def _on(self, days_ago: int) -> None:
        """Lets the workers finish, then lets time pass."""
        self._work()
        self.now = self.today - timedelta(days=days_ago)
        self._skip_passes()
        runner.run_due(schedule.DEADLINES)

    def _skip_passes(self) -> None:
        """The sample's months pass in an instant, in which nothing changes. So the last pass stands for them all."""
        Sighting.objects.filter(error="").update(last_at=self.now)

    def _work(self) -> None:
        self._skip_passes()
        for queue in schedule.SLOTS:
            # The monitors can only see the data as it is, so they start with the server.
            runner.run_due(queue, leaving=("monitor-",))
        while self.reports:
            progress.report(_actor(CONNECTOR), *self.reports.pop(0), Report(executor="The sample receiver"))

    def _later(self) -> None:
        self.now += timedelta(minutes=47)

    def _contract(self, product_id: str, version: str, status: str, description: dict[str, str]) -> tuple[Json, Actor]:
        document = sample.contract(product_id, self.warehouse.port if self.warehouse else None, version, status)
        document["description"] |= description
        return document, _actor(sample.mesh()["teams"][document["team"]["name"]]["Owner"][0])

    def _publish(self, product_id: str, version: str = "1.0.0", status: str = "active", **description: str) -> Actor:
        document, owner = self._contract(product_id, version, status, description)
        put_contract(owner, product_id, load_value(document))
        return owner

    def _ask(
        self,
        who: str,
        id: str,
        of: str,
        columns: str,
        purpose: str,
        product: str | None = None,
        personal: bool = False,
        **dates: object,
    ) -> None:
        self._later()
        actor = _actor(who)
        (team_id,) = actor.teams
        body = {
            "provider": {"dataProductId": of, "outputPortId": sample.port_of(of)},
            "consumer": {"userId": sample.email(who)} if personal else {"teamId": team_id, "dataProductId": product},
            "info": {"purpose": purpose, **dates},
            "terms": {
                "columns": [f"{of}.{column}" for column in columns.split()],
                "principal": who if personal else f"{team_id}_ro",
            },
        }
        negotiation.put_access(actor, id, parse(AccessBody, body))

    def _do(self, who: str, action: str, id: str, reason: str = "", **answer: Any) -> str:
        self._later()
        return ACTIONS[action](_actor(who), id, negotiation.Answer(reason=reason, **answer)).id
