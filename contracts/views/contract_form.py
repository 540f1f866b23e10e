"""A contract as a form, for people who would rather not write YAML."""

import copy
from typing import Any

from django import forms
from django.http import HttpRequest

from contracts.documents import assign, assign_custom, assign_team, assign_within, changed, number_or_text
from contracts.models import Contract
from contracts.spec import model as spec
from contracts.spec.classification import LEVELS
from meshgov.core.durations import Duration
from meshgov.core.values import Json
from meshgov.core.web.forms import Form, Paragraph, Rows, choose, comma_separated, identifier, line, posted

STATUSES = {
    spec.ACTIVE: "Active: published, and open to requests",
    spec.DRAFT: "Draft: can still change, and replaces nothing",
    spec.DEPRECATED: "Deprecated: still served, but on its way out",
    spec.RETIRED: "Retired: no longer served, for good",
}
TYPES = ("string", "integer", "number", "boolean", "date", "timestamp", "time", "object", "array")
# The usual port of each, and what ODCS requires of it. Other types are written as YAML.
SERVER_TYPES = {
    "postgres": ("5432", "host database schema"),
    "mysql": ("3306", "host database"),
    "sqlserver": ("1433", "host database schema"),
    "clickhouse": ("8123", "host database"),
    "s3": ("", "location"),
}
SERVER_KEYS = ("server", "type", "host", "port", "database", "schema", "location")
NEW: Json = {
    "apiVersion": "v3.2.0",
    "kind": "DataContract",
    "id": "",
    "name": "",
    "version": "1.0.0",
    "status": spec.ACTIVE,
}


def notice_choices(*kept: str) -> dict[str, str]:
    periods = {Duration.parse(text): text for text in ("P7D", "P14D", "P1M", "P3M", "P6M", "P1Y", *kept)}
    return {text: str(period).capitalize() for period, text in periods.items()}


class ContractForm(Form):
    aliases = {"priceAmount": "priceAmount"}

    name = line("Name", required=True)
    id = identifier("orders")
    team = forms.ChoiceField(label="Owning team")
    version = line(
        "Version",
        "A published version never changes. Raise the first number for a change that could break a reader.",
        required=True,
    )
    status = forms.ChoiceField(label="Status")
    purpose = Paragraph("What is this data?")
    usage = Paragraph("What may it be used for?", rows=2)
    limitations = Paragraph("What are its limits?", rows=2)
    tags = forms.CharField(label="Tags", help_text="Separate them with commas.", required=False)
    notice = forms.ChoiceField(label="Notice period", help_text="How long access lasts after either side cancels.")
    priceAmount = forms.FloatField(label="Price", required=False, min_value=0)
    priceCurrency = line("Currency", widget=forms.TextInput({"placeholder": "EUR"}))
    priceUnit = line("Per", widget=forms.TextInput({"placeholder": "month"}))


class ColumnForm(Form):
    table = line("Table", required=True, widget=forms.TextInput({"data-repeat": ""}))
    name = line("Column", required=True)
    logicalType = forms.ChoiceField(label="Type", required=False)
    description = forms.CharField(label="Meaning", required=False)
    example = forms.CharField(label="Example", required=False)
    classification = forms.ChoiceField(label="Classification", required=False)
    required = forms.BooleanField(label="Never empty", required=False)


class ServerForm(Form):
    server = line("Name", required=True, widget=forms.TextInput({"placeholder": "prod"}))
    type = forms.ChoiceField(label="Type", initial="postgres")
    host = line("Host")
    port = line("Port")
    database = line("Database")
    schema = line("Schema")
    location = forms.CharField(label="Or location", required=False, widget=forms.TextInput({"placeholder": "s3://…"}))

    def clean(self) -> None:
        data = self.cleaned_data
        if not self.has_changed() or data.get("type") not in SERVER_TYPES:
            return
        port, needed = SERVER_TYPES[data["type"]]
        data["port"] = data.get("port") or port
        for name in (name for name in needed.split() if not data.get(name)):
            self.add_error(name, f"A {data['type']} server needs this.")


class PromiseForm(Form):
    property = line("Promise", required=True, widget=forms.TextInput({"placeholder": "latency"}))
    value = line("Value", widget=forms.TextInput({"placeholder": "4"}))
    unit = line("Unit", widget=forms.TextInput({"placeholder": "h"}))
    element = line("Measured on", widget=forms.TextInput({"placeholder": "table.column"}))


class Promises(Rows):
    """Service levels, in a contract or in an agreement's terms."""

    def __init__(self, request: HttpRequest, stored: list[Json], about: str = "") -> None:
        super().__init__(PromiseForm, request, "promises", stored, "Service levels", "Add a promise", about)
        self.stored = stored

    def edited(self) -> list[Json]:
        promises = []
        for index, row in self.kept():
            promise = {"property": "", "value": None} if index is None else dict(self.stored[index])
            changes = changed(promise, row)
            assign(promise, changes, "property", "unit", "element")
            assign(promise, changes, "value", convert=number_or_text)
            promises.append(promise)
        return promises


def _options(usual: tuple[str, ...], rows: list[Json], key: str) -> dict[str, str]:
    return {word: word for word in (*usual, *(row.get(key) or "" for row in rows)) if word}


class ContractEditor:
    def __init__(
        self, request: HttpRequest, current: Contract | None, stored: Json | None, own_teams: dict[str, str]
    ) -> None:
        self.stored: Json = stored or NEW
        self.is_published = bool(current and current.state != spec.DRAFT)
        contract = spec.Contract(self.stored)
        self.initial = (
            {key: self.stored.get(key) for key in ("name", "version")}
            | {key: contract.description.data.get(key, "") for key in ("purpose", "usage", "limitations")}
            | {key: contract.price.data.get(key) for key in ("priceAmount", "priceCurrency", "priceUnit")}
        )
        self.initial |= {"team": current.team_id if current else "", "status": contract.state}
        self.initial |= {"tags": ", ".join(contract.tags), "notice": contract.notice_period}
        self.form = ContractForm(posted(request), initial=self.initial | {"name": current and current.name}).for_id(
            contract.id
        )
        self.form.based_on(self.stored)
        choose(self.form.fields["team"], own_teams)
        choose(self.form.fields["status"], STATUSES)
        choose(self.form.fields["notice"], notice_choices(contract.notice_period))

        self.places = [
            (table, column) for table in self.stored.get("schema", []) for column in table.get("properties", [])
        ]
        self.column_rows = [
            column | {"table": table["name"], "example": next(map(str, column.get("examples", [])), "")}
            for table, column in self.places
        ]
        about = "Restricted columns need compliance's approval. Once published, only compliance can lower a class."
        self.columns = Rows(ColumnForm, request, "columns", self.column_rows, "Columns", "Add a column", about)
        self.columns.choose("logicalType", {"": "—"} | _options(TYPES, self.column_rows, "logicalType"))
        self.columns.choose("classification", {"": "—"} | _options(LEVELS, self.column_rows, "classification"))
        servers = self.stored.get("servers", [])
        self.servers = Rows(
            ServerForm,
            request,
            "servers",
            servers,
            "Where the data is",
            "Add a server",
            "Never a password: those belong in a connection.",
        )
        self.servers.choose("type", _options(tuple(SERVER_TYPES), servers, "type"))
        self.promises = Promises(request, self.stored.get("slaProperties", []))
        self.tables = [self.columns, self.servers, self.promises]

    def document(self, contract_id: str) -> Json:
        document, changes = (
            copy.deepcopy(self.stored) | {"id": contract_id},
            changed(self.initial, self.form.cleaned_data),
        )
        assign(document, changes, "name", "version", "status")
        if "team" in changes:
            assign_team(document, changes["team"])
        assign_within(document, "description", changes, "purpose", "usage", "limitations")
        assign(document, changes, "tags", convert=comma_separated)
        price = {key: self.form.cleaned_data[key] for key in ("priceAmount", "priceCurrency", "priceUnit")}
        if price["priceAmount"] is not None and price["priceAmount"] % 1 == 0:
            price["priceAmount"] = int(price["priceAmount"])
        assign_within(document, "price", changed(self.initial, price), *price)
        if "notice" in changes:
            assign_custom(document, "noticePeriod", changes["notice"])
        parts = {"servers": self._servers(), "schema": self._schema(), "slaProperties": self.promises.edited()}
        assign(document, {key: value or None for key, value in parts.items()}, *parts)
        return document

    def _servers(self) -> list[Json]:
        servers = []
        for index, row in self.servers.kept():
            server = {} if index is None else dict(self.stored["servers"][index])
            changes = changed(server, row)
            assign(server, changes, *SERVER_KEYS)
            assign(server, changes, "port", convert=number_or_text)
            servers.append(server)
        return servers

    def _schema(self) -> list[Json]:
        rows, stored = self.columns.kept(), {table["name"]: table for table in self.stored.get("schema", [])}
        names = {row["table"] for _, row in rows}
        tables: dict[str, Any] = {}
        for index, row in rows:
            origin, before = ({}, {}) if index is None else (self.places[index][0], self.column_rows[index])
            if row["table"] not in tables:
                # If no column is left under its old name, the table was renamed, and keeps its other facts.
                renamed = origin if origin.get("name") not in names else {}
                tables[row["table"]] = stored.get(row["table"], renamed) | {"name": row["table"], "properties": []}
            column, changes = {} if index is None else dict(self.places[index][1]), changed(before, row)
            assign(column, changes, "name", "logicalType", "description", "classification", "required")
            if before and "name" in changes and self.is_published and not column.get("physicalName"):
                # So that it keeps its readers.
                assign_custom(column := copy.deepcopy(column), "renamedFrom", before["name"])
            if "example" in changes:
                examples = [*filter(None, [changes["example"]]), *column.get("examples", [])[1:]]
                assign(column, {"examples": examples or None}, "examples")
            tables[row["table"]]["properties"].append(column)
        return [
            *tables.values(),
            *(table for name, table in stored.items() if not table.get("properties") and name not in tables),
        ]
