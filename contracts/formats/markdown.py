"""A contract as a page for people, and Markdown in which other people's text stays text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from contracts.spec.domain import Domain
from contracts.spec.model import Column, Contract, Table, owner_of
from contracts.spec.quality import Rule
from contracts.spec.references import References
from contracts.spec.spans import Span, shown
from meshgov.core import names
from meshgov.core.values import as_text
from meshgov.core.words import spaced

LEAVES_OUT = ("custom properties",)
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)]")
# A mention would notify a stranger from a pull request's comment.
_ENTITIES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;", ord("@"): "@\u200b"}


def escaped(text: str) -> str:
    plain = _SPECIAL.sub(r"\\\g<0>", " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split()))
    return re.sub(r"[&<>]|(?<!\w)@", lambda found: found[0].translate(_ENTITIES), plain)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *([escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code_block(code: str, language: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return f"{fence}{language}\n{code}\n{fence}"


def constraints(column: Column) -> list[str]:
    """What a column promises, in words."""
    domain = Domain(column)
    said = {
        "primary key": column.primary_key,
        "required": domain.required and not column.primary_key,
        "unique": domain.unique,
        "deprecated": column.deprecated,
        f"in {domain.unit}": domain.unit,
        f"one of {', '.join(map(as_text, (domain.values or {}).values()))}": domain.values,
        str(domain.stated_range): domain.stated_range != Span(),
        f"length {domain.stated_length}": domain.stated_length != Span(),
        f"size {domain.count}": domain.count != Span(),
        f"multiple of {shown(domain.stated_step) if domain.stated_step else ''}": domain.stated_step,
        f"format {domain.format}": domain.format,
        f"zone {domain.default_zone}": "defaultTimezone" in column.logical_type_options,
    }
    patterns = (f"pattern {pattern}" for pattern in sorted(domain.patterns))
    return [*(words for words, holds in said.items() if holds), *patterns, *map(str, domain.rules)]


def type_in_words(column: Column) -> str:
    if column.variants:
        return " or ".join(map(type_in_words, column.variants))
    inner = " to ".join(map(type_in_words, column.parts.values()))
    return (column.physical_type or column.logical_type or "any") if not inner else f"{column.logical_type} of {inner}"


def write(contract: Contract, tables: list[Table], dialect: str, notes: list[str]) -> str:
    return "\n\n".join(filter(None, _sections(contract, tables))) + "\n"


def _sections(contract: Contract, tables: list[Table]) -> Iterator[str]:
    yield f"# {escaped(contract.name or contract.id)}"
    yield escaped(contract.description.purpose)
    price = contract.price
    facts = {
        "Id": contract.id,
        "Version": contract.version,
        "Status": contract.status,
        "Owner": owner_of(contract.data),
    }
    facts |= {"Usage": contract.description.usage, "Limitations": contract.description.limitations}
    facts |= {
        "Price": ""
        if price.price_amount is None
        else f"{price.price_amount} {price.price_currency} {price.price_unit and 'per'} {price.price_unit}"
    }
    facts |= {"Notice": as_text(contract.custom("noticePeriod")), "Tags": ", ".join(contract.tags)}
    yield "\n".join(f"- **{name}:** {escaped(value)}" for name, value in facts.items() if value)
    keys, columns = References(contract).keys_by_table, defaultdict(list)
    for located in contract.everything:
        columns[located.table].append(located)
    for one in tables:
        yield f"## {escaped(one.name)}"
        yield escaped(
            " ".join(filter(None, [one.description, f"Stored as {one.physical}." * (one.physical != one.name)]))
        )
        rows = (
            [
                ".".join(names.split(found.path)[1:]),
                type_in_words(found.field),
                "; ".join(constraints(found.field)),
                found.field.level if found.field.classification or found.field.is_personal else "",
                found.field.description,
            ]
            for found in columns[one]
        )
        yield table(["Column", "Type", "Promises", "Classification", "Meaning"], rows)
        links = (f"{', '.join(key.columns)} refers to {', '.join(key.targets)}" for key in keys[one])
        yield "\n".join(f"- {escaped(line)}" for line in (*map(str, map(Rule, one.quality)), *links))
    lists = {
        ("Service levels", "Property", "Promise", "Of"): [
            [spaced(p.property), p.amount(), p.element] for p in contract.sla_properties
        ],
        ("Servers", "Server", "Platform", "Where"): [
            [s.server, s.type, ", ".join(f"{k} {as_text(v)}" for k, v in s.settings.items())] for s in contract.servers
        ],
        ("Roles", "Role", "Access", "Meaning"): [[role.role, role.access, role.description] for role in contract.roles],
        ("Support", "Channel", "Address"): [[way.channel, way.url] for way in contract.support],
    }
    for (title, *head), entries in lists.items():
        yield f"## {title}\n\n{table(head, entries)}" if entries else ""
