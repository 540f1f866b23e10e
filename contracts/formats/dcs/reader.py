"""The Data Contract Specification, 0.9 to 1.2, and the agreement form that came before it."""

import re
from typing import Any

from contracts.formats.dcs import embedded
from contracts.formats.dcs.models import tables
from contracts.formats.source import Source, expanded
from contracts.spec import findings
from contracts.spec.placed import Placed, copy_of, line_of
from contracts.spec.repairs.older_terms import add_service_levels, service_level
from contracts.spec.spelling import respelled
from contracts.spec.versions import FIRST
from meshgov.core.values import Json, as_dict, as_list, as_text, stated

_TOP = frozenset(
    "dataContractSpecification id info servers terms models definitions servicelevels links tags schema examples"  # noqa: SIM905
    " quality provider consumer serviceLevelAgreements custom $schema".split()
)
_ODCS_HEAD = ("name", "version", "status", "domain", "team", "slaProperties")
_INFO = frozenset({"id", "title", "version", "status", "description", "owner", "contact", "noticePeriod"})
_TERMS = frozenset({"purpose", "usage", "limitations", "policies", "billing", "costs", "noticePeriod"})
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP"}
_PRICE = re.compile(
    r"([$€£]|[A-Z]{3})? ?([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,11})(\.[0-9]{1,2})? ?([$€£]|[A-Z]{3})?"
    r" ?(?:per |/ ?)(\w[\w ]*)"
)


def read(source: Source, value: Json) -> Placed:
    document = respelled(value, _TOP, source.report)
    contract = Placed({"id": None}, at=value)
    contract.take_all(document, {"id": "", "tags": "", "customProperties": ""})
    for key in ("dataContractSpecification", "apiVersion", "kind", "$schema"):
        document.pop(key, None)
    _info(contract, _section(document, "info", _INFO, source))
    # People mix the two standards, and put ODCS's head on top of `models`.
    contract.take_all(document, {key: "" for key in _ODCS_HEAD if key not in contract})
    _terms(contract, _section(document, "terms", _TERMS, source))
    if {"provider", "consumer"} & document.keys():
        _agreement(contract, document)
    contract.setdefault("status", "active")
    contract.take(document, "servers")
    if isinstance(servers := contract.get("servers"), dict):
        contract["servers"] = [_server(name, server, line_of(servers, name)) for name, server in servers.items()]
    models = document.pop("models", None)
    contract.add("schema", *expanded(lambda expansion: tables(models, value, source, expansion), source.report))
    _embedded_schema(contract, document, source)
    if isinstance(document.get("servicelevels"), dict):
        add_service_levels(contract, document.pop("servicelevels"), source.report)
    for name, promise in (promises := copy_of(as_dict(document.pop("serviceLevelAgreements", None)))).items():
        contract.add("slaProperties", service_level(name, as_text(promise), line_of(promises, name)))
    for name, url in as_dict(document.pop("links", None)).items():
        contract.add("authoritativeDefinitions", {"type": name, "url": url})
    custom = copy_of(as_dict(document.pop("custom", None)))
    contract.keep_all(custom, *custom)
    _engine_rules(contract, document)
    _unused_definitions(contract, document, value)
    contract.keep_all(document, *document)
    return contract


def _section(document: Placed, name: str, known: frozenset[str], source: Source) -> Placed:
    if not isinstance(document.get(name, {}), dict):
        source.report.add(findings.WRONG_VALUE, line_of(document, name), f"{name} must be a mapping of keys to values.")
        return Placed()
    return respelled(document.pop(name, {}), known, source.report)


def _info(contract: Placed, info: Placed) -> None:
    contract.take_all(info, {"title": "name", "version": "", "status": ""} | ({} if contract["id"] else {"id": ""}))
    contract.take_all(info, {"domain": "", "dataProduct": ""})
    if "description" in info:
        contract.inner("description").take(info, "description", "purpose")
    if "owner" in info:
        contract.inner("team").take(info, "owner", "name")
    if isinstance(info.get("contact"), dict):
        contact = copy_of(info.pop("contact"))
        name, email, url = (as_text(contact.pop(key, None)) for key in ("name", "email", "url"))
        urls = [address for address in (email and f"mailto:{email}", url) if address] or [""] * bool(name)
        contract.add("support", *(stated({"channel": name or email or url, "url": address}) for address in urls))
        contract.keep_all(contact, *contact, prefix="contact.")
    contract.add("customProperties", *info.pop("customProperties", ()))
    contract.keep_all(info, *info)


def _terms(contract: Placed, terms: Placed) -> None:
    for key in ("purpose", "usage", "limitations"):
        if key in terms and key not in contract.get("description", {}):
            contract.inner("description").take(terms, key)
    for key in ("billing", "costs"):
        if (found := _PRICE.fullmatch(as_text(terms.get(key)).strip())) and (currency := found[1] or found[4]):
            digits = found[2].replace(",", "")
            amount = float(digits + found[3]) if found[3] else int(digits)
            price = {"priceAmount": amount, "priceCurrency": _CURRENCIES.get(currency, currency), "priceUnit": found[5]}
            contract["price"] = Placed(price, at=line_of(terms, key))
            del terms[key]
    contract.add("customProperties", *terms.pop("customProperties", ()))
    contract.keep_all(terms, *terms)


def _agreement(contract: Placed, document: Placed) -> None:
    """The early form was made for one consumer, and had no version. Both parties stay as custom properties."""
    provider = as_dict(document.get("provider"))
    contract.setdefault("version", FIRST)
    contract.setdefault("name", provider.get("dataProductName"))
    if team := provider.get("teamId") or provider.get("teamName"):
        contract.setdefault("team", {"name": team})
    contract["status"] = {"requested": "proposed", "rejected": "retired", "canceled": "retired"}.get(
        status := as_text(contract.get("status")) or "active", status
    )


def _server(name: str, given: Any, line: int) -> Any:
    if not isinstance(given, dict):
        return given
    server = Placed({"server": name} | given, at=given)
    server.line = line
    server.keep_all(server, "topic", *(["delimiter"] if server.get("type") == "local" else []))
    if "roles" in server:
        server["roles"] = [copy_of(role) if isinstance(role, dict) else role for role in as_list(server["roles"])]
        for role in (role for role in server["roles"] if isinstance(role, Placed)):
            role.take(role, "name", "role")
    return server


def _embedded_schema(contract: Placed, document: Placed, source: Source) -> None:
    """Beside `models`, a `schema` only says the same again in the platform's terms, and is kept as it is."""
    if isinstance(document.get("schema"), list) and not contract.get("schema"):
        contract.take(document, "schema")
    elif document.get("schema") and not contract.get("schema"):
        line = line_of(document, "schema")
        contract.add("schema", *embedded.tables(as_dict(document.pop("schema")), line, source))


def _engine_rules(contract: Placed, document: Placed) -> None:
    """Until 1.1, quality was one script for another engine. Each table is held to it."""
    quality = as_dict(document.get("quality"))
    if quality.keys() == {"type", "specification"} and contract.get("schema"):
        script = quality["specification"]
        rule = {
            "type": "custom",
            "engine": quality["type"],
            "implementation": script if isinstance(script, dict) else as_text(script),
        }
        for table in contract["schema"]:
            table.add("quality", Placed(rule, at=document["quality"]))
    elif "quality" in document:
        contract.keep("contractQuality", document["quality"])
    document.pop("quality", None)


def _unused_definitions(contract: Placed, document: Placed, whole: Json) -> None:
    definitions, used = (
        as_dict(document.pop("definitions", None)),
        set(re.findall(r'#/definitions/([^"/]+)', as_text(whole))),
    )
    if unused := {name: definition for name, definition in definitions.items() if name not in used}:
        contract.keep("definitions", unused)
