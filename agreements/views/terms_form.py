"""The form in which terms are asked for, countered and amended."""

from typing import Any

from django import forms
from django.http import HttpRequest

from agreements.provisioning import service
from agreements.terms import Consumer, Info, Terms
from contracts.queries import Outlet
from contracts.views.browse import tables_of
from contracts.views.contract_form import Promises, notice_choices
from meshgov.core import names
from meshgov.core.connections.queries import covering
from meshgov.core.values import Json
from meshgov.core.web.forms import Form, Paragraph, choose, day, line, same_text


class TermsForm(Form):
    aliases = {"price": "amount"}

    columns = forms.MultipleChoiceField(label="Columns", required=False)
    whole_port = forms.BooleanField(
        label="All columns, including those added later",
        required=False,
        help_text="A later column is included only if it is no more sensitive than what is approved now.",
    )
    purpose = Paragraph("What is it for?", "Approvers decide on this, so be specific.", required=True)
    principal = line("Read it as")
    start_date = day("First day", "Empty: as soon as it is approved.")
    end_date = day("Last day", "Empty: until either side gives notice.")
    notice_period = forms.ChoiceField(label="Notice period")
    role = forms.ChoiceField(label="Role", required=False)
    amount = forms.DecimalField(label="Price", required=False, min_value=0, max_digits=15)
    currency = line("Currency")
    per = line("Per")
    usage = Paragraph("Agreed usage", rows=2)
    limitations = Paragraph("Agreed limitations", rows=2)
    next_reassessment_date = day("First reassessment", "Empty: a year after approval.")

    def __init__(
        self,
        request: HttpRequest,
        data: Any,
        outlet: Outlet,
        consumer: Consumer,
        terms: Terms,
        info: Info | None = None,
        **initial: Any,
    ) -> None:
        self.outlet, self.before = outlet, terms
        initial |= (
            terms.model_dump() | (info.model_dump() if info else {}) | (terms.price.model_dump() if terms.price else {})
        )
        initial["whole_port"] = info is not None and terms.columns is None
        super().__init__(data, initial=initial)
        contract = outlet.spec
        choose(self.fields["columns"], {found.path: found.path for found in contract.everything})
        choose(
            self.fields["notice_period"],
            notice_choices(contract.notice_period, terms.notice_period or contract.notice_period),
        )
        choose(
            self.fields["role"],
            {"": "None"} | {r.role: r.role for r in (*contract.roles, *outlet.server.roles)},
            terms.role,
        )
        self.has_roles = bool(contract.roles or outlet.server.roles or terms.role)
        self._offer_principals(consumer, is_new=info is None)
        about = "Only what differs from the contract's own, or comes on top."
        self.promises = Promises(request, [promise.stated() for promise in terms.sla_properties], about)

    def _offer_principals(self, consumer: Consumer, *, is_new: bool) -> None:
        connection = covering(self.outlet.server.address)
        if connection is None:
            self.fields["principal"].help_text = "The role or service account that will read the data on this platform."
            return
        patterns = connection.principals_of(consumer.team_id, consumer.user_id)
        existing = [
            role for role in service.last_pass(connection).principals if any(names.fits(role, p) for p in patterns)
        ]
        known = list(dict.fromkeys([*(pattern for pattern in patterns if "*" not in pattern), *existing]))
        if patterns and not known:
            self.fields["principal"].help_text = f"A database role that fits {' or '.join(patterns)}."
            return
        advice = (
            "The database role that gets the access."
            if known
            else "No role is listed for this consumer, so nothing can be granted. An administrator can add one."
        )
        self.fields["principal"] = forms.ChoiceField(label="Read it as", required=False, help_text=advice)
        choose(
            self.fields["principal"],
            {role: role for role in known} | {"": "No role: grant nothing"},
            self.before.principal,
        )
        if is_new and known:
            self.initial["principal"] = known[0]

    @property
    def picker(self) -> list[Any]:
        """Whole columns, and the nested fields that the terms already name."""
        named = set(self.before.columns or ())
        return [
            (table, [x for x in lines if not x.found.is_nested or x.found.path in named])
            for table, lines in tables_of(self.outlet.spec)
        ]

    @property
    def chosen(self) -> set[str]:
        return set(self["columns"].value() or ())

    @property
    def shows_other_terms(self) -> bool:
        others = (
            "notice_period",
            "role",
            "amount",
            "currency",
            "per",
            "usage",
            "limitations",
            "next_reassessment_date",
        )
        return self.is_bound and (
            any(name in self.errors or name in self.changed_data for name in others)
            or self.promises.formset.has_changed()
        )

    def clean(self) -> None:
        if not (self.cleaned_data.get("columns") or self.cleaned_data.get("whole_port") or "columns" in self.errors):
            self.add_error("columns", "Tick at least one column.")
        elif self.cleaned_data.get("columns") and self.cleaned_data.get("whole_port"):
            self.add_error("columns", "Choose either all columns or single ones, and untick the other.")

    def offer(self) -> Json:
        """The `terms` and `info` of the API. A text that came back untouched keeps its exact spelling."""
        data = {
            name: self.initial.get(name)
            if isinstance(value, str) and same_text(value, self.initial.get(name))
            else value
            for name, value in self.cleaned_data.items()
        }
        price = {key: data.get(key) or None for key in ("currency", "per")} | {"amount": data.get("amount")}
        terms = {
            "columns": None if data.get("whole_port") else data.get("columns"),
            "principal": data.get("principal") or None,
            "noticePeriod": data.get("notice_period"),
            "role": data.get("role") or None,
            "price": None if price["amount"] is None else price,
            "usage": data.get("usage"),
            "limitations": data.get("limitations"),
            "slaProperties": self.promises.edited() if self.promises.formset.is_valid() else [],
        }
        dates = {"startDate": "start_date", "endDate": "end_date", "nextReassessmentDate": "next_reassessment_date"}
        return {
            "terms": terms,
            "info": {"purpose": data.get("purpose")} | {key: data.get(name) for key, name in dates.items()},
        }
