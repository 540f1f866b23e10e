"""The migration guide, with the query, in PostgreSQL's dialect, that gives the new version the old shape."""

import re
from collections.abc import Iterable
from fractions import Fraction

from contracts.changes import guide
from contracts.changes.catalogue import CONSUMERS, PRODUCERS
from contracts.changes.comparison import Columns, Comparison, Diff, Finding
from contracts.changes.matching import Matching, Pair
from contracts.formats.markdown import escaped
from contracts.formats.sql.spelling import identifier, literal, postgres_type
from contracts.spec.model import NOWHERE, Column, Table
from contracts.spec.physical import TEXT
from contracts.spec.spans import strptime_format
from meshgov.core import names
from meshgov.core.durations import Duration
from meshgov.core.values import Json

_UNITS = {
    name: (scale, Fraction(size))
    for scale, units in {
        "length": "mm millimetre millimeter=0.001; cm centimetre centimeter=0.01; m metre meter=1; "
        "in inch inches=0.0254; km kilometre kilometer=1000; ft foot feet=0.3048; yd yard=0.9144; "
        "mi mile=1609.344",
        "mass": "mg milligram=0.001; g gram=1; kg kilogram=1000; t tonne=1000000; lb=453.59237; oz ounce=28.349523125",
        "time": "us microsecond=0.000001; ms millisecond=0.001; s sec second=1; min minute=60; "
        "h hour=3600; d day=86400",
        "money": "cent=0.01; eur euro usd dollar=1",
        "share": "% percent=0.01; ratio fraction=1",
    }.items()
    for unit in units.split("; ")
    for words, size in [unit.split("=")]
    for name in words.split()
}
_TO_CHAR = {"%Y": "YYYY", "%y": "YY", "%m": "MM", "%d": "DD", "%H": "HH24", "%M": "MI", "%S": "SS", "T": '"T"'}
_RETYPING = ("type-changed", "type-widened", "storage-changed", "precision-raised")
_SAID_BY_SQL = ("column-renamed", "table-renamed")


def migration_guide(comparison: Comparison, audience: str, columns: Columns | None) -> str:
    result = comparison.heading() | comparison.diff(audience, columns).dump()
    guides = for_any_consumer(comparison, comparison.diff(CONSUMERS, columns), columns) if audience != PRODUCERS else []
    versions = f" {comparison.old.version} to {comparison.new.version}" if comparison.has_versions else ""
    title = escaped(f"Migration guide: {comparison.new.name or comparison.new.id}{versions}")
    return guide.markdown(result | {"guides": guides}, f"# {title}")


def for_any_consumer(comparison: Comparison, diff: Diff, columns: Columns | None = None) -> list[Json]:
    """Where no server knows the real ones: a consumer of these columns, on the contract's own notice."""
    try:
        notice = str(Duration.parse(comparison.old.notice_period))
    except ValueError:
        notice = comparison.old.notice_period
    name = "For those who read the chosen columns" if columns else "For consumers"
    sql = adapting_sql(comparison.matching, diff.breaking, columns)
    return [{"consumerName": name, "notice": notice, "sql": sql}] if diff.breaking else []


def adapting_sql(matching: Matching, findings: Iterable[Finding], columns: Columns | None = None) -> str:
    by_column: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        by_column.setdefault(names.split(finding.path)[:2], []).append(finding)
    touched = {steps[0] for steps in by_column}
    return "\n\n".join(_select(table, by_column, columns) for table in matching.tables if table.old.name in touched)


def _select(table: Pair[Table], by_column: dict[tuple[str, ...], list[Finding]], columns: Columns | None) -> str:
    pairs, lines = {child.old: child for child in table.children if not child.is_guess}, []
    read = [column for column in table.old.properties if columns is None or columns.includes(table.path_of(column))]
    for column in read:
        findings, name = by_column.get((table.old.name, column.name), []), identifier(column.physical)
        pair = pairs.get(column)
        value = (
            _converted(pair, {f.rule for f in findings if f.path == pair.path})
            if pair
            else f"CAST(NULL AS {postgres_type(column)})"
        )
        remark = " ".join(
            finding.message
            for finding in findings
            if finding.rule not in _SAID_BY_SQL or finding.path != table.path_of(column)
        )
        line = f"  {value}{f' AS {name}' if value != name else ''}{',' if column is not read[-1] else ''}"
        lines.append(line + _comment(remark))
    source = ".".join(map(identifier, filter(None, NOWHERE.locate(table.new))))
    remark = " ".join(f.message for f in by_column.get((table.old.name,), []) if f.rule not in _SAID_BY_SQL)
    return "\n".join(["SELECT", *lines, f"FROM {source};{_comment(remark)}"])


def _comment(text: str) -> str:
    return f"  -- {' '.join(text.split())}" if text else ""


def _converted(pair: Pair[Column], rules: set[str]) -> str:
    value, old, new = identifier(pair.new.physical), pair.before, pair.after
    is_text = new.type == "string" or bool(new.stored and new.stored.family == TEXT)
    if "unit-changed" in rules and (factor := _factor(new.unit, old.unit)):
        value = f"CAST({value} AS numeric) * {factor}"
    if (
        is_text
        and old.type in ("date", "timestamp")
        and (now := _picture(pair.new.logical_type_options.get("format", "")))
    ):
        value, was = f"to_timestamp({value}, {literal(now)})", _picture(old.format)
        if was and old.stored and old.stored.family == TEXT:
            return f"to_char({value}, {literal(was)})" if now != was else identifier(pair.new.physical)
        rules = rules | {"storage-changed"}
    if old.type == new.type == "timestamp" and not is_text:
        if not new.has_zone and (old.has_zone or old.default_zone != new.default_zone):
            value = f"{value} AT TIME ZONE {_zone(new.default_zone)}"
        if not old.has_zone and (new.has_zone or old.default_zone != new.default_zone):
            value = f"{value} AT TIME ZONE {_zone(old.default_zone)}"
    is_scalar = not {old.type, new.type} & {"object", "array", "map", "vector"}
    if rules & {*_RETYPING} and is_scalar:
        if not pair.is_comparable and "string" not in (old.type, new.type):
            # PostgreSQL has no cast between most other pairs of types.
            value = f"CAST({value} AS {'integer' if 'boolean' in (old.type, new.type) else 'text'})"
        value = f"CAST({value} AS {postgres_type(pair.old)})"
    return value


def _zone(name: str) -> str:
    return f"INTERVAL {literal(name)}" if name[:1] in "+-" else literal(name)


def _factor(unit: str, wanted: str) -> str:
    found = [_UNITS.get(name.lower()) or _UNITS.get(name.lower().removesuffix("s")) for name in (unit, wanted)]
    have, want = found
    # Two currencies have no fixed rate.
    if not (have and want) or have[0] != want[0] or have[1] == want[1]:
        return ""
    ratio = have[1] / want[1]
    return str(ratio.numerator) + (f" / {ratio.denominator}.0" if ratio.denominator > 1 else "")


def _picture(format: str) -> str:
    directives = strptime_format(format) or "?"
    tokens = re.findall(r"%.|.", directives)
    return "".join(_TO_CHAR.get(t, t) for t in tokens) if all(t in _TO_CHAR or t in "-/.: " for t in tokens) else ""
