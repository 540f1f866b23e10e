"""Uniqueness and foreign keys, however they are stated."""

from collections.abc import Iterable, Iterator

from contracts.changes.catalogue import BREAKING, COLUMN, CONTRACT, TABLE, Change, rule
from contracts.changes.matching import Matching, Pair
from contracts.changes.rules.values import tolerances
from contracts.spec.domain import Domain
from contracts.spec.model import Column, Table
from contracts.spec.references import ForeignKey
from meshgov.core import names
from meshgov.core.words import listed

Paths = frozenset[str]


def unique_sets(pair: Pair[Table]) -> tuple[list[Paths], list[Paths]]:
    """Of each version, in the old names."""
    old, new = pair.matching.references
    after = map(pair.matching.in_old_names, new.unique_sets(pair.new))
    return list(map(frozenset, old.unique_sets(pair.old))), list(map(frozenset, after))


def _unimplied(sets: list[Paths], by: list[Paths]) -> Iterator[Paths]:
    """What is unique stays so when columns are added to it."""
    singles, others = {path for s in by if len(s) == 1 for path in s}, [s for s in by if len(s) > 1]
    return (s for s in dict.fromkeys(sets) if not s & singles and not any(other <= s for other in others))


def _uniqueness(pair: Pair[Table], paths: Paths, verb: str) -> Change:
    if len(paths) == 1:
        found = pair.matching.new.by_path.get(pair.matching.new_paths.get(min(paths), ""))
        after = tolerances(Domain(found.field)) if found else None
        return Change(f"{min(paths)} {verb} unique.", after, min(paths), _line(pair.matching, min(paths)))
    return Change(
        f"The combination of {listed(sorted(paths))} {verb} unique.", sorted(paths), about={"columns": sorted(paths)}
    )


def _line(matching: Matching, path: str) -> int:
    found = matching.new.by_path.get(matching.new_paths.get(path, path))
    return found.field.line() if found else 0


@rule("uniqueness-dropped", TABLE, consumers=BREAKING, advice="Expect repeats: check your joins and counts on {path}.")
def uniqueness_dropped(pair: Pair[Table]) -> Iterator[Change]:
    """A column, or a combination of columns, is no longer unique by any key, flag or rule."""
    old, new = unique_sets(pair)
    for paths in _unimplied(old, new):
        if not all(map(pair.matching.is_gone, paths)):
            yield _uniqueness(pair, paths, "is no longer")


@rule("uniqueness-added", TABLE, producers=BREAKING)
def uniqueness_added(pair: Pair[Table]) -> Iterator[Change]:
    """A column that was there already, or a combination, must now be unique."""
    old, new = unique_sets(pair)
    for paths in _unimplied(new, old):
        if paths & pair.matching.new_paths.keys():
            yield _uniqueness(pair, paths, "must now be")


def _primary_keys(pair: Pair[Table]) -> tuple[Paths, Paths]:
    old, new = ([names.join(t.name, column.name) for column in t.primary_key] for t in (pair.old, pair.new))
    return frozenset(old), frozenset(pair.matching.in_old_names(new))


def _is_finer(pair: Pair[Table]) -> bool:
    old, new = _primary_keys(pair)
    return bool(old and new and old != new and list(_unimplied([old], unique_sets(pair)[1])))


@rule(
    "grain-changed",
    TABLE,
    consumers=BREAKING,
    advice="One row of {path} means something else. Check your sums and joins.",
)
def grain_changed(pair: Pair[Table]) -> Iterator[Change]:
    """There is another primary key, and the old one is no longer unique. That concerns every reader of the table."""
    if _is_finer(pair):
        old, new = map(sorted, _primary_keys(pair))
        yield Change(f"The primary key of {pair.path} is now {listed(new)}; it was {listed(old)}.", new)


@rule("primary-key-changed", TABLE)
def primary_key_changed(pair: Pair[Table]) -> Iterator[Change]:
    """Other columns are called the primary key. What that does to uniqueness and nulls is found apart."""
    old, new = _primary_keys(pair)
    if old != new and not _is_finer(pair):
        yield Change(f"The primary key of {pair.path} is now {listed(sorted(new)) or 'not stated'}.")


def _is_nested(pair: Pair[Column]) -> bool:
    return bool(pair.part) or len(names.split(pair.path)) > 2


def _is_distinct(pair: Pair[Column]) -> tuple[bool, bool]:
    return pair.before.unique or pair.old.primary_key, pair.after.unique or pair.new.primary_key


@rule("field-uniqueness-dropped", COLUMN, consumers=BREAKING, advice="Expect repeats in {path}.")
def field_uniqueness_dropped(pair: Pair[Column]) -> Iterator[Change]:
    """A nested field is no longer unique."""
    if _is_distinct(pair) == (True, False) and _is_nested(pair):
        yield Change(f"{pair.subject} is no longer unique.")


@rule("field-uniqueness-added", COLUMN, producers=BREAKING)
def field_uniqueness_added(pair: Pair[Column]) -> Iterator[Change]:
    """A nested field must now be unique."""
    if _is_distinct(pair) == (False, True) and _is_nested(pair):
        yield Change(f"{pair.subject} must now be unique.")


def _foreign_keys(matching: Matching) -> list[dict[frozenset[tuple[str, str]], ForeignKey]]:
    old, new = (list(references.foreign_keys()) for references in matching.references)
    new = [
        key._replace(columns=matching.in_old_names(key.columns), targets=matching.in_old_names(key.targets))
        for key in new
    ]
    return [{frozenset(zip(key.columns, key.targets, strict=True)): key for key in side} for side in (old, new)]


def _referring(matching: Matching, keys: Iterable[ForeignKey], verb: str) -> Iterator[Change]:
    for key in keys:
        # A column that comes or goes takes its keys along.
        if any(path in matching.new_paths for path in key.columns):
            path = key.columns[0] if len(key.columns) == 1 else names.join(names.split(key.columns[0])[0])
            message = f"{listed(key.columns)} {verb} {listed(key.targets)}."
            yield Change(
                message,
                [key.columns, key.targets],
                path,
                _line(matching, key.columns[0]),
                about={"columns": list(key.columns)},
            )


@rule("foreign-key-dropped", CONTRACT, consumers=BREAKING, advice="Expect rows of {path} that have no match in a join.")
def foreign_key_dropped(matching: Matching) -> Iterator[Change]:
    """A relationship is gone, or leads elsewhere."""
    old, new = _foreign_keys(matching)
    return _referring(matching, (key for ends, key in old.items() if ends not in new), "no longer must be found in")


@rule("foreign-key-added", CONTRACT, producers=BREAKING)
def foreign_key_added(matching: Matching) -> Iterator[Change]:
    """There is a new relationship."""
    old, new = _foreign_keys(matching)
    return _referring(matching, (key for ends, key in new.items() if ends not in old), "must now be found in")
