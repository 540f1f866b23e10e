"""Gathers the checks of one table, and those between tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from contracts.checks import columns, levels
from contracts.checks import measures as m
from contracts.checks.check import Check, Verdict, none_may, skipped
from contracts.checks.fields import NAMED, NEVER, Field, Subject, Unfound, label_of
from contracts.checks.results import ERROR, FAILED, PASSED, WARNING
from contracts.checks.rules import rule_check
from contracts.checks.source import Source
from contracts.checks.stored import NOTHING
from contracts.spec.domain import Domain
from contracts.spec.model import Column, Contract, Table, is_yes
from contracts.spec.physical import INTEGER, physical
from contracts.spec.quality import Rule
from contracts.spec.references import ForeignKey, References, is_external
from meshgov.core.names import split
from meshgov.core.words import did_you_mean, listed

_THERE = "is there"


def checks_of(subject: Subject, references: References, source: Source) -> list[Check]:
    table, options = subject.table, source.options
    found = [Check("presence", _THERE, table.name, None, Verdict(PASSED))]
    if source.parses:
        found += [Check("rows", "can be parsed", table.name, None, none_may("cannot be parsed", "row"), m.Unparsed())]
    for field in subject.fields.values():
        found += [Check("presence", _THERE, table.name, field.label, Verdict(PASSED))] * (field.role == NAMED)
        found += columns.type_check(field, guesses_types=source.guesses_types, schema_only=options.schema_only)
        has_width = source.has_integer_widths or physical(field.column.physical_type).family != INTEGER
        found += [check for check in columns.value_checks(field) if has_width or check.type != "physicalType"]
        found += [
            rule_check(m.Query(Rule(r), table, field.column), field.label, (field,)) for r in field.column.quality
        ]
    for unfound in subject.unfound:
        found += _absent(subject, unfound, schema_only=options.schema_only)
    if (
        subject.unfound
        and not subject.fields
        and not any(u.rivals or Domain(u.column).required for u in subject.unfound)
    ):
        found[0].judge = Verdict(ERROR, "the data has none of the table's columns, so no value can be checked")
    found += [*_unknown(subject), *_keys_and_rules(subject, references)]
    found += levels.age_checks(references, subject, options.now)
    return [_where_types_allow(check, guesses_types=source.guesses_types) for check in found]


def _where_types_allow(check: Check, *, guesses_types: bool = False) -> Check:
    """A value of the wrong type counts once, under `type`."""
    measure = check.measure
    if isinstance(measure, m.Faulty) and measure.faults in ((m.Null(),), (m.WrongType(),)):
        return check
    fields = (*m.fields_of(measure), *(measure.targets if isinstance(measure, m.Orphans) else ()))
    if misfit := next((field for field in fields if field.fit == NEVER), None):
        unfit = skipped(f"{misfit.label} is {misfit.stored.spelled}")
        if not guesses_types or isinstance(judge := check.judge, Verdict):
            return replace(check, judge=unfit, measure=None)

        def if_blank(values: m.Measured) -> Verdict:
            """A column of nulls got its type by accident."""
            nulls = values.total * (isinstance(measure, m.Faulty) and m.Null() in measure.faults)
            return unfit if values.count else judge(m.Measured(nulls, values.total))

        return replace(check, judge=if_blank, measure=m.Faulty(misfit, (m.WrongType(),)))
    if isinstance(measure, m.Faulty) and measure.field.stored.kind == NOTHING:
        return replace(check, measure=m.Faulty(measure.field, (m.Null(),) * (m.Null() in measure.faults)))
    return check


def _absent(subject: Subject, unfound: Unfound, *, schema_only: bool) -> Iterator[Check]:
    column, name, label = unfound.column, subject.table.name, label_of(unfound.parent, unfound.column)
    others = [other for parent, other in subject.unknown if parent is unfound.parent]
    hint = did_you_mean(column.physical, others[:1000]).replace(" Did you mean", "; is it")
    if unfound.rivals:
        yield Check(
            "presence",
            _THERE,
            name,
            label,
            Verdict(ERROR, f"it could be {listed(map(repr, unfound.rivals), joint='or')}"),
        )
    elif not Domain(column).required:
        yield Check("presence", _THERE, name, label, Verdict(WARNING, f"the optional column is missing{hint}"))
    elif schema_only or unfound.parent:
        yield Check("presence", _THERE, name, label, Verdict(FAILED, f"the column is missing{hint}"))
    else:
        missing = Verdict(FAILED, f"the column is missing{hint}")

        def in_every_row(rows: m.Measured) -> Verdict:
            return missing._replace(number=rows.total, total=rows.total)

        yield Check("presence", _THERE, name, label, in_every_row, m.Rows(), regardless=missing)
    for rule in map(Rule, column.quality):
        yield rule_check(m.Query(rule, subject.table, column), label, f"{label} is missing")


def _unknown(subject: Subject) -> Iterator[Check]:
    for parent, name in subject.unknown:
        result = FAILED if is_yes((parent.column if parent else subject.table).custom("closed")) else WARNING
        verdict = Verdict(result, f"the contract does not know the column {name}")
        yield Check(
            "unknown", "is in the contract", subject.table.name, label_of(parent, Column({"name": name})), verdict
        )


def _label(contract: Contract, paths: list[str] | tuple[str, ...]) -> str:
    return ",".join(".".join(split(path)[1:]) if path in contract.by_path else path for path in paths)


def _resolved(
    contract: Contract, paths: list[str] | tuple[str, ...], subjects: Mapping[Table, Subject]
) -> tuple[Field, ...] | str:
    """The fields, or why they cannot be had."""
    fields = []
    for path in paths:
        if not (found := contract.by_path.get(path)):
            return f"{path} is in another contract" if is_external(path) else f"{path} is not in the contract"
        if found.table not in subjects:
            return f"{found.table.name} was not read"
        if not (field := subjects[found.table].fields.get(found.field)):
            return f"{path} is missing"
        fields.append(field)
    return tuple(fields)


def _keys_and_rules(subject: Subject, references: References) -> Iterator[Check]:
    table = subject.table
    if subject.key:
        yield columns.unique("primaryKey", tuple(subject.key))
    elif table.primary_key:
        label = ",".join(column.name for column in table.primary_key)
        yield Check("primaryKey", "is unique", table.name, label, skipped("a column of the key is missing"))
    for rule in map(Rule, table.quality):
        paths = references.counted_by(rule, table) if rule.type == "library" else []
        for group in [paths] if rule.metric == "duplicateValues" or not paths else ([path] for path in paths):
            fields = _resolved(references.contract, group, {table: subject})
            yield rule_check(m.Query(rule, table, None), _label(references.contract, group) or None, fields)


def _valued(fields: tuple[Field, ...], subjects: Mapping[Table, Subject]) -> tuple[Field, ...]:
    """A key on an array is a key on its items."""

    def innermost(field: Field) -> Field:
        items = subjects[field.table].fields.get(field.column.parts.get("items", Column({})))
        return innermost(items) if items else field

    return tuple(map(innermost, fields))


def linked(subject: Subject, references: References) -> list[Field]:
    """Its fields at either end of a foreign key."""
    subjects = {subject.table: subject}
    ends = (end for key in references.foreign_keys() for end in (key.columns, key.targets))
    found = (fields for end in ends if not isinstance(fields := _resolved(references.contract, end, subjects), str))
    return [field for fields in found for field in _valued(fields, subjects) if field.fit != NEVER]


def link_check(key: ForeignKey, contract: Contract, subjects: Mapping[Table, Subject]) -> Check:
    target = listed(key.targets)
    head = ("foreignKey", f"is found in {target}", key.table.name, _label(contract, key.columns))
    fields, targets = (_resolved(contract, end, subjects) for end in (key.columns, key.targets))
    if isinstance(fields, str) or isinstance(targets, str):
        return Check(*head, skipped(fields if isinstance(fields, str) else str(targets)))
    if len(fields) != len(targets) or any(len({field.table for field in end}) > 1 for end in (fields, targets)):
        return Check(*head, skipped("its two ends do not pair up"))
    measure = m.Orphans(_valued(fields, subjects), _valued(targets, subjects))
    return _where_types_allow(Check(*head, none_may(f"is not found in {target}"), measure))
