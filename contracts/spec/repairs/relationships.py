"""Gives relationships the form that ODCS demands. This needs the whole contract, so it follows the other repairs."""

import re
import zlib

from contracts.spec import findings
from contracts.spec.findings import Report
from contracts.spec.model import Contract, Element, Located, Table
from contracts.spec.placed import Placed, line_of
from contracts.spec.references import References
from contracts.spec.repairs import standard
from meshgov.core import names
from meshgov.core.values import Json, as_list


def mend(document: Json, report: Report) -> None:
    references = References(Contract(document))
    for table in references.contract.tables:
        for holder in table.walk():
            if holder.relationships:
                _mend_all(holder, table, references, report)


def _mend_all(holder: Element, table: Table, references: References, report: Report) -> None:
    node, kept = holder.data, []
    assert isinstance(node, Placed)
    for data in holder.relationships:
        if holder is not table and data.pop("from", None):
            report.add(
                findings.REPAIRED, line_of(data), "A column's relationship starts at that column, so from is ignored."
            )
        ends = {"to": None} | ({"from": table} if holder is table else {})
        given = {end: as_list(data[end]) for end in ends}
        spelled = {end: [_spelled(name, ends[end], references) for name in given[end]] for end in ends}
        if odd := [name for end in ends for name, good in zip(given[end], spelled[end], strict=True) if not good]:
            report.add(
                report.dangling, line_of(data), f"The relationship names {odd[0]}, which is no table.column here."
            )
        elif not given["to"] or len(given.get("from", given["to"])) != len(given["to"]):
            report.add(
                findings.WRONG_VALUE, line_of(data), "from and to must name equally many columns, and at least one."
            )
        else:
            data.update({end: spelled[end] if len(spelled[end]) > 1 else spelled[end][0] for end in ends})
            kept.append(data)
            continue
        node.keep("unresolved.relationship", data)
    node["relationships"] = kept


def _spelled(reference: str, table: Table | None, references: References) -> str:
    """The reference as ODCS allows it. Its short form has no room for awkward names, so those go by id."""
    if _is_allowed(reference):
        return reference
    if not (found := references.column(reference, table)):
        return ""
    return found.path if _is_allowed(found.path) else _by_ids(found, references.contract)


def _is_allowed(reference: str) -> bool:
    forms = (standard.schema()["$defs"][name]["pattern"] for name in ("ShorthandReference", "FullyQualifiedReference"))
    return len(reference) < 2000 and any(re.fullmatch(pattern, reference) for pattern in forms)


def _by_ids(found: Located, contract: Contract) -> str:
    steps = names.split(found.path)
    fields = [contract.by_path[names.join(*steps[:end])].field for end in range(2, len(steps) + 1)]
    for element in (found.table, *fields):
        plain = re.sub("[^A-Za-z0-9_-]", "_", element.name)
        element.data.setdefault(
            "id", plain if plain == element.name else f"{plain}_{zlib.crc32(element.name.encode()):x}"
        )
    return f"schema/{found.table.id}" + "".join(f"/properties/{field.id}" for field in fields)
