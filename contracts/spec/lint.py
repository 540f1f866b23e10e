"""Looks for what cannot be meant in a contract that has been read. Repairs have been reported by then."""

from collections.abc import Callable, Iterator, Sequence

from contracts.spec import findings, patterns, service_levels
from contracts.spec.domain import TEMPORAL, Domain, zone_named
from contracts.spec.findings import Report, Rule
from contracts.spec.model import NOWHERE, Column, Contract, Element, Node, Table
from contracts.spec.placed import line_of
from contracts.spec.quality import Rule as QualityRule
from contracts.spec.references import References, is_external
from contracts.spec.spans import exact
from meshgov.core import names
from meshgov.core.values import MAX_ID, as_text
from meshgov.core.words import did_you_mean

Problem = tuple[Rule, int, str]
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
# Each costs a comparison with every column.
_MAX_HINTS = 20


def review(contract: Contract, report: Report) -> None:
    references = References(contract)
    for problem in (*_terms(contract), *_names(contract), *_service_levels(references)):
        report.add(*problem)
    for table in contract.tables:
        for holder in table.walk():
            for problem in _rules(holder, table, contract):
                report.add(*problem)
            for problem in _column(holder) if isinstance(holder, Column) else ():
                report.add(*problem)
    for number, (rule, line, what, name) in enumerate(_dangling(references, report.dangling)):
        hint = did_you_mean(name, contract.by_path) if number < _MAX_HINTS else ""
        why = (
            "is in several tables. Write it as table.column."
            if references.is_ambiguous(name)
            else f"is not in the contract.{hint}"
        )
        report.add(rule, line, f"{what} names {name}, which {why}")


def _terms(contract: Contract) -> Iterator[Problem]:
    for item in contract.data.get("customProperties", ()):
        if item["property"].lower() == "noticeperiod" and item["value"]:
            from meshgov.core.durations import Duration

            try:
                Duration.parse(str(item["value"]))
            except ValueError as error:
                yield findings.WRONG_VALUE, line_of(item, "value"), f"noticePeriod {error}."
    if not 0 <= (contract.price.price_amount or 0) < 10**12:
        yield (
            findings.WRONG_VALUE,
            contract.price.line("priceAmount"),
            "A price must be at least 0, and below a trillion.",
        )


def _names(contract: Contract) -> Iterator[Problem]:
    yield from _repeated("server", contract.servers, lambda server: server.server)
    for server in (NOWHERE, *contract.servers):
        yield from _repeated("table", contract.tables, lambda t, s=server: names.join(*filter(None, s.locate(t))))
    yield from _repeated("table", contract.tables, lambda table: table.name)
    yield from _repeated("id", contract.tables, lambda table: table.id)
    for holder in (holder for table in contract.tables for holder in table.walk() if holder.properties):
        yield from _repeated("column", holder.properties, lambda column: column.name)
        yield from _repeated("column", holder.properties, lambda column: column.physical)
        yield from _repeated("id", holder.properties, lambda column: column.id)


def _repeated(noun: str, nodes: Sequence[Node], name_of: Callable[..., str]) -> Iterator[Problem]:
    first: dict[str, Node] = {}
    for node in nodes:
        if len(name := name_of(node)) > MAX_ID:
            yield findings.WRONG_VALUE, node.line(), f"The name of a {noun} may have at most {MAX_ID} characters."
        elif name and first.setdefault(name, node) is not node:
            also = f", first on line {first[name].line()}" if first[name].line() else ""
            yield findings.DUPLICATE_NAME, node.line("name"), f"The {noun} {name} is given twice{also}."


def _column(column: Column) -> Iterator[Problem]:
    options = column.logical_type_options
    if not (options or column.enum or column.quality):
        return
    domain, name = Domain(column), column.name or "an item"

    def line(*keys: str) -> int:
        return line_of(options, next((key for key in options if key in keys), "")) or column.line()

    for key in (key for key in _BOUNDS if key in options and domain.position(options[key]) is None):
        yield findings.WRONG_VALUE, line(key), f"{key}: {options[key]} is no {domain.type}. Write it as in ISO 8601."
    spans = {
        "value": (domain.stated_range if domain.stated_range.is_empty else domain.range, domain.reach, _BOUNDS),
        "length": (domain.length, domain.length, ("minLength", "maxLength")),
        "size": (domain.count, domain.count, ("minItems", "maxItems", "minProperties", "maxProperties")),
    }
    for noun, (span, reach, keys) in spans.items():
        if reach.is_empty:
            yield (
                findings.CONTRADICTION,
                line(*keys),
                f"No {noun} of {name} can be {span}: the minimum is above the maximum.",
            )
    if "pattern" in options and (why := patterns.flaw(options["pattern"])):
        yield findings.BAD_PATTERN, line("pattern"), f"The pattern of {name} is broken: {why}."
    if zone_named(domain.default_zone) is None:
        import zoneinfo

        hint = did_you_mean(domain.default_zone, zoneinfo.available_timezones())
        yield findings.WRONG_VALUE, line("defaultTimezone"), f"There is no time zone {domain.default_zone}.{hint}"
    for missing in sorted(set(options.get("required", ())) - {field.name for field in column.properties}):
        if column.properties:
            yield findings.DANGLING, line("required"), f"{name} requires {missing}, which is none of its properties."
    if domain.values is not None:
        yield from _values(column, domain)


def _values(column: Column, domain: Domain) -> Iterator[Problem]:
    values, line = list((domain.values or {}).values()), column.line("enum")
    if not values:
        yield findings.CONTRADICTION, line, f"The allowed values of {column.name} leave none."
    for value in values:
        if domain.type in ("integer", "number", *TEMPORAL):
            fits = (at := domain.position(value)) is not None and domain.reach.holds(at)
        else:
            fits = domain.type != "string" or domain.length.holds(len(as_text(value)))
        if not fits:
            yield findings.DOUBTFUL, line, f"{as_text(value)} is listed as allowed, but its type or bounds rule it out."


def _rules(holder: Element, table: Table, contract: Contract) -> Iterator[Problem]:
    for rule in map(QualityRule, holder.quality):
        if rule.type == "sql":
            from contracts.spec import sql_rules

            for kind, message in sql_rules.problems(rule, table, holder, contract):
                yield kind, rule.line("query"), message
        if rule.type != "library":
            continue
        if "pattern" in rule.arguments and (why := patterns.flaw(rule.arguments["pattern"])):
            yield (
                findings.BAD_PATTERN,
                line_of(rule.arguments, "pattern") or rule.line(),
                f"The pattern is broken: {why}.",
            )
        if not any(map(rule.accepts, rule.results(rule.limits))):
            yield findings.CONTRADICTION, rule.line(rule.operator), f"No data can keep the rule: {rule}."
        if holder is table and rule.metric != "rowCount" and not rule.arguments.get("properties"):
            yield findings.UNCHECKABLE, rule.line(), f"{rule.metric} on a table names no columns. Move it to a column."
        elif rule.metric == "invalidValues" and not rule.arguments.keys() & {"validValues", "pattern"}:
            yield findings.UNCHECKABLE, rule.line(), "invalidValues needs the argument validValues or pattern."


def _service_levels(references: References) -> Iterator[Problem]:
    contract = references.contract
    for level in contract.sla_properties:
        name, measure = service_levels.canonical(level.property), service_levels.measure(level)
        said = f"{level.property}: {level.amount()}"
        for found in filter(None, map(contract.by_path.get, references.elements(level))):
            if name in ("latency", "freshness") and found.field.logical_type in (
                "number",
                "boolean",
                "object",
                "array",
            ):
                yield findings.DOUBTFUL, level.line("element"), f"{found.path} holds no times, so it has no {name}."
        if name in service_levels.DURATIONS and (exact(level.value) or 0) < 0:
            yield findings.WRONG_VALUE, level.line("value"), f"{said} is negative."
        elif name in service_levels.DURATIONS and not (measure and measure.scale == "duration"):
            # With a number and a unit, it was meant to be measured.
            rule = findings.WRONG_VALUE if measure and level.unit and name != "frequency" else findings.UNCHECKABLE
            yield rule, level.line("unit"), f"{said} is no duration. Give a number, and a unit such as min, h, d or y."
        elif name == "availability" and measure and measure.scale == "percent" and not 0 <= measure.amount <= 100:
            yield findings.CONTRADICTION, level.line("value"), f"{said} is not between 0 and 100 percent."


def _dangling(references: References, foreign: Rule) -> Iterator[tuple[Rule, int, str, str]]:
    contract = references.contract
    for key in references.foreign_keys():
        for end, paths in (("from", key.columns), ("to", key.targets)):
            for path in (path for path in paths if path not in contract.by_path and not is_external(path)):
                is_abroad = end == "to" and not contract.table(names.split(path)[0])
                yield foreign if is_abroad else findings.DANGLING, line_of(key.data, end), "A relationship", path
    for table in contract.tables:
        for rule in map(QualityRule, table.quality):
            for path in references.counted_by(rule, table):
                if path not in contract.by_path:
                    yield findings.DANGLING, rule.line("arguments"), "A rule", names.join(table.name, path)
    for level in contract.sla_properties:
        line = level.line("element") if level.element else contract.line("slaDefaultElement")
        for path in references.elements(level):
            if path not in contract.by_path and not contract.table(path):
                yield findings.DANGLING, line, "A service level", path
