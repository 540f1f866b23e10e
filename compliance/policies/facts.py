"""Contracts, columns, products and agreements as a rule sees them. `vocabulary` says what each field means."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from agreements.commands.submissions import adds_access
from agreements.models import APPROVED, Agreement
from agreements.representation import consumer_json
from compliance.policies.vocabulary import CONTRACT_HEAD
from contracts.commands.submissions import ContractSubmission
from contracts.events import ProductSaved
from contracts.models import Product
from contracts.spec import model as spec
from contracts.spec import service_levels
from contracts.spec.classification import INTERNAL, highest
from contracts.spec.personal import looks_personal
from meshgov.core import names
from meshgov.core.connections.models import Connection
from meshgov.core.durations import Duration
from meshgov.core.people.queries import emails
from meshgov.core.teams.models import Team
from meshgov.core.values import Json, as_dict, as_list

_LISTS = ("tags", "support", "customProperties", "authoritativeDefinitions")


def _readable(value: Any) -> Any:
    """One number past 64 bits would make CEL refuse the whole document."""
    if isinstance(value, dict):
        return {str(key): _readable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(item) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(max(min(value, 10**308), -(10**308)))
    return value


def _custom(document: Json) -> Json:
    items = map(as_dict, as_list(document.get("customProperties")))
    return as_dict(document.get("custom")) | {str(item.get("property")): item.get("value") for item in items}


def _days(period: str) -> int | None:
    try:
        length = Duration.parse(period)
    except ValueError:
        return None
    return 30 * length.months + length.seconds // 86400


def _element(element: spec.Element) -> Json:
    return {
        "name": element.name,
        "physicalName": element.physical,
        "description": element.description.strip(),
        "tags": list(element.tags),
        "quality": _readable(element.quality),
        "custom": _readable(_custom(element.data)),
    }


def column(found: spec.Located) -> Json:
    field = found.field
    marked = [found.column, *(part for part in field.walk() if isinstance(part, spec.Column))]
    return _element(field) | {
        "table": found.table.name,
        "path": found.path,
        "businessName": field.business_name,
        "logicalType": field.logical_type,
        "physicalType": field.physical_type,
        "required": field.required,
        "unique": field.unique,
        "primaryKey": field.primary_key,
        "examples": _readable(field.examples),
        "classification": found.column.level,
        "classified": any(part.classification or part.is_personal for part in marked),
        "looksPersonal": any(looks_personal(name, found.table.name) for name in {field.name, field.physical}),
        "nested": found.is_nested,
    }


class Mesh:
    """What lies around the subjects of one review. Each kind of thing is looked up once, and only if needed."""

    def __init__(self, today: date) -> None:
        self.today = today

    @cached_property
    def teams(self) -> dict[str, Json]:
        return {
            team.id: {"id": team.id, "name": team.name, "type": team.type}
            | {"tags": team.labels.tags, "custom": team.labels.custom}
            for team in Team.objects.defer("description")
        }

    def _owned(self, document: Json, team_id: str) -> Json:
        defaults = {"domain": "", "version": "", "description": {}} | {key: list[Any]() for key in _LISTS}
        own = {"teamId": team_id, "owningTeam": self.teams.get(team_id), "custom": _custom(document)}
        return as_dict(_readable(defaults | document | own))

    def contract_head(self, of: ContractSubmission) -> Json:
        """Without the tables, which would be handed to CEL again for each column."""
        data = {key: value for key, value in of.contract.data.items() if key != "schema"}
        facts = self._owned(data, of.team_id) | {"name": of.contract.name, "status": of.contract.state}
        return {key: facts[key] for key in CONTRACT_HEAD.fields}

    def contract(self, of: ContractSubmission, columns: list[Json]) -> Json:
        contract, empty = of.contract, {key: list[Any]() for key in ("schema", "servers", "slaProperties", "roles")}
        by_table: dict[str, list[Json]] = {table.name: [] for table in contract.tables}
        for one in columns:
            by_table[one["table"]].append(one)
        return self._owned(empty | of.document | contract.data, of.team_id) | {
            "name": contract.name,
            "status": contract.state,
            "purpose": contract.description.purpose.strip(),
            "classification": highest([one["classification"] for one in columns] or [INTERNAL]),
            "columns": columns,
            "tables": [
                _element(table)
                | {"primaryKey": [key.name for key in table.primary_key], "columns": by_table[table.name]}
                for table in contract.tables
            ],
            "serviceLevels": [service_levels.canonical(level.property) for level in contract.sla_properties],
            "noticeDays": _days(contract.notice_period),
        }

    def product(self, saved: ProductSaved) -> Json:
        return self._owned({"inputPorts": [], "outputPorts": []} | saved.document, saved.team_id) | {
            "name": saved.name,
            "status": saved.status,
            "tags": saved.tags,
            "purpose": saved.description.strip(),
            "ports": [port.dump() for port in saved.ports],
        }

    def agreements(self, rows: Sequence[Agreement]) -> Iterator[Json]:
        addresses = emails(row.consumer_user for row in rows)
        offering = Product.objects.filter(id__in={row.product_id for row in rows})
        products = {found["id"]: dict(found) for found in offering.values("id", "name", "status", "tags")}
        environments = dict(Connection.objects.values_list("address", "environment"))
        due = Agreement.objects.filter(state=APPROVED, reassess_on__lte=self.today)
        overdue = Counter(due.values_list("consumer_team", "consumer_user"))
        earlier = Agreement.objects.filter(id__in={row.replaces for row in rows if row.is_waiting} - {""})
        replaced: dict[tuple[str, int | None], Agreement] = {(old.id, old.generation): old for old in earlier}
        for row in rows:
            yield _agreement(row, addresses.get(row.consumer_user), self.today) | {
                "addsAccess": row.is_waiting
                and adds_access(row, replaced.get((row.replaces, row.replaces_generation))),
                "overdueReassessments": overdue[row.consumer_team, row.consumer_user],
                "environment": environments.get(row.address) or "",
                "product": products.get(row.product_id),
                "providerTeam": self.teams.get(row.provider_team),
                "consumerTeam": self.teams.get(row.consumer_team),
            }


def _agreement(row: Agreement, email: str | None, today: date) -> Json:
    deal, basis, stated = row.deal, row.basis, _readable(row.deal.dump())
    contract = {"teamId": basis.team_id, "dataContractId": basis.contract_id}
    info = {"status": "requested" if row.is_waiting else "approved", "active": row.active}
    if row.reassess_on:
        info["nextReassessmentDate"] = row.reassess_on.isoformat()
    end = deal.info.end_date
    if row.ends_at:
        # Notice may have brought it forward.
        end = min(end or date.max, row.ends_at.date())
    return row.labels.dump() | {
        "id": row.id,
        "state": row.state,
        "revision": row.revision,
        "inherited": row.inherited,
        "replaces": row.replaces or None,
        "provider": stated["provider"] | contract | {"dataContractVersion": basis.contract_version},
        "consumer": stated["consumer"] | consumer_json(row, email),
        "info": stated["info"] | info,
        "terms": stated["terms"],
        "custom": row.labels.custom | ({"iamRole": deal.iam_role} if deal.iam_role else {}),
        "classifications": {reading.path: reading.classification for reading in basis.readings},
        "purpose": deal.info.purpose,
        "classification": basis.exposure,
        "columns": [
            {"path": r.path, "table": names.split(r.path)[0], "name": names.split(r.path)[-1]}
            | {"classification": r.classification}
            for r in basis.readings
        ],
        "wholePort": deal.terms.columns is None,
        "forPerson": bool(row.consumer_user),
        "daysLeft": (end - today).days if end and end < date.max else None,
        "noticeDays": _days(deal.terms.notice_period or ""),
        "server": _readable(basis.server),
    }
