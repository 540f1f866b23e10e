"""Which values a column allows. What is loosened breaks consumers, and what is tightened breaks producers."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from contracts.changes.catalogue import BREAKING, COLUMN, WARNING, Change, limit, rule
from contracts.changes.matching import Pair
from contracts.spec import patterns
from contracts.spec.domain import Domain
from contracts.spec.model import Column
from contracts.spec.physical import USUAL_FRACTION
from contracts.spec.spans import Span, shown
from meshgov.core.values import as_list, as_text
from meshgov.core.words import listed


def tolerances(domain: Domain) -> list[str]:
    """What still limits a column that lost a constraint. Consent to `under 1 percent` is none to `any`."""
    rules = (rule for rule in domain.rules if rule.binds and rule.type == "library")
    return sorted(as_text([r.metric, r.arguments, r.operator, list(map(str, r.limits)), r.in_percent]) for r in rules)


def _ways_to_lack(column: Column, other: Column, domain: Domain) -> set[str]:
    """JSON tells a null from a key that is left out. That counts where both versions do."""
    if domain.required:
        return set()
    says = all(c.custom("missingAs") or Domain(c).required for c in (column, other))
    return set(map(as_text, as_list(column.custom("missingAs")))) if says else {"null"}


def _lacking(pair: Pair[Column]) -> tuple[set[str], set[str]]:
    return _ways_to_lack(pair.old, pair.new, pair.before), _ways_to_lack(pair.new, pair.old, pair.after)


@rule("became-optional", COLUMN, consumers=BREAKING, advice="Handle nulls in {path}.")
def became_optional(pair: Pair[Column]) -> Iterator[Change]:
    """A column may now be null, or left out."""
    old, new = _lacking(pair)
    if gained := sorted(new - old):
        yield Change(f"{pair.subject} may now be {listed(gained, joint='or')}.", [gained, tolerances(pair.after)])


@rule("became-required", COLUMN, producers=BREAKING)
def became_required(pair: Pair[Column]) -> Iterator[Change]:
    """A column may no longer be null, or left out."""
    old, new = _lacking(pair)
    if lost := sorted(old - new):
        yield Change(f"{pair.subject} may no longer be {listed(lost, joint='or')}.", lost)


def _beyond(wide: Domain, narrow: Domain) -> list[str] | None:
    """The listed values of the second domain that the first does not list. None where the second lists none."""
    if wide.values is None:
        return []
    if (values := _few_values(narrow)) is None:
        return None
    return [as_text(value) for value in values if wide.spelling(value) not in wide.values]


def _few_values(domain: Domain) -> list[object] | None:
    """All that it allows, if they can be listed."""
    if domain.values is not None or domain.type == "boolean":
        return [True, False] if domain.values is None else list(domain.values.values())
    low, high = domain.reach
    if domain.type == "integer" and domain.step and low and high and high.at - low.at < 20 * domain.step:
        return list(range(int(low.at), int(high.at) + 1, int(domain.step)))
    return None


@rule("value-added", COLUMN, consumers=BREAKING, advice="Handle the new values wherever you branch on {path}.")
def value_added(pair: Pair[Column]) -> Iterator[Change]:
    """An enum gains a value, or is gone."""
    if pair.is_comparable and (added := _beyond(pair.before, pair.after)) is None:
        yield Change(f"{pair.subject} is no longer limited to a list of values.", tolerances(pair.after))
    elif pair.is_comparable and added:
        yield Change(f"{pair.subject} may now also be {listed(added, joint='or')}.", sorted(added))


@rule("value-removed", COLUMN, producers=BREAKING)
def value_removed(pair: Pair[Column]) -> Iterator[Change]:
    """An enum loses a value, or is new."""
    if pair.is_comparable and (removed := _beyond(pair.after, pair.before)) is None:
        yield Change(
            f"{pair.subject} is now limited to {listed(map(as_text, (pair.after.values or {}).values()), joint='or')}."
        )
    elif pair.is_comparable and removed:
        yield Change(f"{pair.subject} can no longer be {listed(removed, joint='or')}.", sorted(removed))


def _each_value(domain: Domain, fits: Callable[[object], bool]) -> bool:
    """Where the values are listed, only they count, whatever the other limits would allow."""
    return domain.values is not None and all(map(fits, domain.values.values()))


def _each_position(domain: Domain, fits: Callable[[Fraction], bool]) -> bool:
    return _each_value(domain, lambda value: (at := domain.position(value)) is not None and fits(at))


@limit(
    ("range-widened", "A bound is further out, or the physical type holds larger values."),
    ("range-narrowed", "A bound is further in, or the physical type holds smaller values."),
    says=lambda domain: str(domain.range),
    advice="Make sure that what stores or checks {path} holds the new range.",
)
def range_covers(wide: Domain, narrow: Domain) -> bool:
    return wide.range.covers(narrow.reach) or _each_position(narrow, wide.range.holds)


def _fraction(domain: Domain) -> int | None:
    """The digits of a second that its physical type holds."""
    if domain.stored and domain.stored.family in ("time", "timestamp"):
        return USUAL_FRACTION if domain.stored.size is None else domain.stored.size
    return None


def _precision(domain: Domain) -> str:
    if (digits := _fraction(domain)) is not None:
        return f"exact to {digits} digits of a second"
    bits = f"a {domain.float_bits}-bit float" if domain.float_bits else "of any precision"
    return f"a multiple of {shown(domain.step)}" if domain.step else bits


@limit(
    ("precision-raised", "There are more decimal places or bits, or `multipleOf` allows more."),
    ("precision-lowered", "There are fewer decimal places or bits, or `multipleOf` allows less."),
    says=_precision,
    advice="Make sure that {path} is not rounded where you store it.",
)
def precision_covers(wide: Domain, narrow: Domain) -> bool:
    if (held := _fraction(wide)) is not None and (needed := _fraction(narrow)) is not None:
        return held >= needed
    if (wide.type, wide.step, narrow.type) == ("integer", Fraction(1), "number"):
        # The change of type says that already.
        return True
    if step := wide.step:
        return bool(narrow.step and narrow.step % step == 0) or _each_position(narrow, lambda at: at % step == 0)
    return wide.float_bits != 32 or narrow.float_bits == 32 or narrow.type == "integer"


def _each_length(domain: Domain, span: Span) -> bool:
    return _each_value(domain, lambda value: span.holds(len(as_text(value))))


@limit(
    ("text-lengthened", "Text may be longer."),
    ("text-shortened", "Text must be shorter."),
    says=lambda domain: f"{Span(None, domain.length.high)} in length",
    advice="Make sure that {path} is not cut off where you store it.",
    consumers=WARNING,
)
def longest_covers(wide: Domain, narrow: Domain) -> bool:
    return wide.length.reaches_up_to(narrow.length) or _each_length(narrow, Span(None, wide.length.high))


@limit(
    ("minimum-length-lowered", "Text may be shorter."),
    ("minimum-length-raised", "Text must be longer."),
    says=lambda domain: f"at least {domain.length.low.text if domain.length.low else 0} in length",
    advice="Handle shorter text in {path}.",
)
def shortest_covers(wide: Domain, narrow: Domain) -> bool:
    return wide.length.reaches_down_to(narrow.length) or _each_length(narrow, Span(wide.length.low, None))


@limit(
    ("pattern-dropped", "A pattern no longer holds. One that is rewritten counts as dropped and added."),
    ("pattern-added", "There is a new pattern."),
    says=lambda domain: f"held to {' and '.join(sorted(domain.patterns)) or 'no pattern'}",
    advice="Check what parses or validates {path}.",
)
def patterns_cover(wide: Domain, narrow: Domain) -> bool:
    return all(
        _each_value(narrow, lambda value, pattern=pattern: patterns.surely_matches(pattern, as_text(value)))  # type: ignore[misc]
        for pattern in wide.patterns - narrow.patterns
    )


@limit(
    ("placeholder-allowed", "A value that `missingValues` ruled out is now allowed."),
    ("placeholder-ruled-out", "`missingValues` rules out another value."),
    says=lambda domain: f"never {as_text(sorted(domain.excluded))}" if domain.excluded else "free to hold placeholders",
    advice="Treat those values of {path} as missing.",
)
def exclusions_cover(wide: Domain, narrow: Domain) -> bool:
    ruled_out = {narrow.spelling(value) for value in wide.excluded.values()} - narrow.excluded.keys()
    return not ruled_out or (narrow.values is not None and not ruled_out & narrow.values.keys())


@limit(
    ("size-loosened", "An array, object or vector may have more entries, fewer, or repeated ones."),
    ("size-tightened", "An array, object or vector must have more entries, fewer, or distinct ones."),
    says=lambda domain: f"{domain.count} in size{', with distinct items' * domain.distinct_items}",
    advice="Check what you assume about the entries of {path}.",
)
def size_covers(wide: Domain, narrow: Domain) -> bool:
    return wide.count.covers(narrow.count) and narrow.distinct_items >= wide.distinct_items
