"""DuckDB's SQL, and how it reads values that are written out as text."""

import itertools
import re
from datetime import tzinfo
from fractions import Fraction

from contracts.checks import formats
from contracts.checks.fields import CONTAINERS, ITEMS, KEY, Field, folded
from contracts.checks.stored import A_BOOLEAN, A_DOCUMENT, A_DOUBLE, A_TEXT, AN_INTEGER, DOCUMENT, MOMENTS, Stored
from contracts.platforms.duck import writing
from contracts.platforms.duck.writing import Writing
from contracts.platforms.files.spellings import CLOCKS, SPACES
from contracts.platforms.sql.dialect import Dialect, Typed
from contracts.platforms.sql.reading import when
from contracts.spec.spans import strptime_format

_DIGITS = {"y": "{4}", "Y": "{4}", "u": "{4}", "S": "{1,9}"}
# DuckDB's cast would also take a time that is cut off.
_ISO_CLOCK = r"[T ]+[0-9]?[0-9]:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[-+][01][0-9](:?[0-9]{2}){0,2}| [A-Za-z][-+/\w]*)?"


class DuckDialect(Dialect):
    title, name, widest = "DuckDB", "duckdb", 100_000
    plain_functions = (
        r"(list|regexp|str|string|json_extract|epoch|arg|bit|bool|regr)_[a-z_]+|quantile_(cont|disc)|mad|entropy|mean|"
        r"geomean|product|prefix|suffix|strlen|strip_accents|nfc_normalize|(damerau_)?levenshtein|jaro_similarity|"
        r"map_(keys|values|contains|extract)|to_(seconds|minutes|hours|days|weeks|months|years)|weekday|date_?sub|hash"
    )

    def __init__(self) -> None:
        self.writings: dict[object, Writing] = {}
        # The names, folded, that an object of the contract has in several spellings. These must match exactly.
        self.twins: set[str] = set()

    def writing(self, field: Field) -> Writing:
        return self.writings.get((field.column, field.kind), Writing())

    def count_if(self, condition: str) -> str:
        return f"count_if({condition})"

    def moment(self, at: Fraction, stored: Stored, zone: tzinfo) -> str:
        """In the column's own type, where DuckDB would not convert it. Nanoseconds span only 584 years."""
        if stored.spelled.endswith("_NS") and abs(at) > 9_223_000_000:
            return f"'{'-' * (at < 0)}infinity'::{stored.spelled}"
        literal = super().moment(at, stored, zone)
        return f"{literal.removeprefix('TIME ')}::{stored.spelled}" if stored.kind == "time" else literal

    def timestamp(self, text: str, stored: Stored) -> str:
        return f"TIMESTAMPTZ '{text}+00'" if stored.has_zone else f"TIMESTAMP '{text}'"

    def finds(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self.text(pattern)})"

    def member(self, sql: str, stored: Stored, name: str) -> str:
        if stored.kind == "map":
            return f"map_extract_value({sql}, {self.text(name)})"
        return f"struct_extract({sql}, {self.text(name)})"

    def size(self, sql: str, stored: Stored) -> str:
        if stored.kind == DOCUMENT:
            return f"CASE WHEN starts_with({sql}, '[') THEN json_array_length({sql}) ELSE len(json_keys({sql})) END"
        return f"cardinality({sql})" if stored.kind == "map" else f"len({sql})"

    def has_repeats(self, sql: str, stored: Stored) -> str:
        items = f"list_transform(json_extract({sql}, '$[*]'), lambda i: json_normalize(i))"
        items = items if stored.kind == DOCUMENT else sql
        return f"len({items}) > list_unique({items}) + (list_count({items}) < len({items}))::INTEGER"

    def items(self, source: str, name: str, stored: Stored, role: str, carried: str) -> str:
        if stored.kind != DOCUMENT:
            items = name if role == ITEMS else f"map_{role}s({name})"
        elif role == KEY:
            items = f"list_transform(json_keys({name}), lambda k: to_json(k))"
        else:
            items = f"json_extract({name}, '{'$[*]' if role == ITEMS else '$.*'}')"
        return f"SELECT {carried}unnest({items}) AS item FROM {source}"

    # A document is always minified, so its first character tells its kind.

    def document(self, sql: str) -> str:
        return when(f"{sql}::VARCHAR <> 'null'", sql)

    def document_in(self, text: str) -> str:
        return f"TRY(json({text}))"

    def document_member(self, sql: str, name: str) -> str:
        """By its exact key, or else ignoring case and outer spaces."""
        exact = f"json_extract({sql}, {self.text('/' + name.replace('~', '~0').replace('/', '~1'))})"
        if folded(name) in self.twins:
            return exact
        near = f"list_filter(json_keys({sql}), lambda k: lower(trim(k)) = lower({self.text(name)}))[1]"
        return f"COALESCE({exact}, json_extract({sql}, '/' || {near}))"

    def document_is(self, sql: str, kind: str) -> str:
        if kind == "number":
            return f"({sql}::VARCHAR >= '-' AND {sql}::VARCHAR < '[')"
        if kind == "boolean":
            return f"{sql}::VARCHAR IN ('true', 'false')"
        return f"starts_with({sql}, '{ {'string': chr(34), 'array': '[', 'object': '{'}[kind] }')"

    def document_text(self, sql: str) -> str:
        return f"json_extract_string({sql}, '$')"

    def document_number(self, sql: str, *, is_whole: bool) -> Typed:
        text = f"{sql}::VARCHAR"
        return Typed(_whole(text, text), AN_INTEGER) if is_whole else Typed(f"TRY_CAST({text} AS DOUBLE)", A_DOUBLE)

    def loose(self, sql: str, field: Field) -> Typed:
        way = self.writing(field).way
        if field.kind in ("integer", "number"):
            return self._number(sql, field.kind, way or ".")
        if field.kind == "boolean":
            true, false = next(pair for pair in writing.TRUTHS if pair[0] == (way or "true"))
            return Typed(f"CASE lower(trim({sql})) WHEN '{true}' THEN true WHEN '{false}' THEN false END", A_BOOLEAN)
        is_nested = field.kind in CONTAINERS or field.column.properties or field.column.parts
        return Typed(self.document_in(sql), A_DOCUMENT) if is_nested else Typed(sql, A_TEXT)

    def _number(self, text: str, kind: str, point: str) -> Typed:
        """Plain digits take a short way. DuckDB's own cast would also take `1_0` and `nan`, and round `1.6`."""
        bare = f"trim({text}, {self.text(SPACES[:3] + chr(9))})"
        digits = f"regexp_replace({bare}, {self.text(f'[{SPACES})' + {'.': ',', ',': '.'}[point] + ']')}, '', 'g')"
        signed = rf"regexp_replace(translate({digits}, '(−{point}', '--.'), '^(.*)-$', '-\1')"  # noqa: RUF001
        plain = when(f"regexp_full_match({bare}, {self.text(writing.number_pattern(point))})", signed)
        if kind == "integer":
            return Typed(_whole(text, plain), AN_INTEGER)
        is_simple = " AND ".join(f"NOT contains({text}, '{sign}')" for sign in "_nN" + "." * (point == ","))
        is_simple += f" AND NOT starts_with({text}, '+')"
        simple = when(
            is_simple, f"TRY_CAST({text if point == '.' else f'replace({text}, chr(44), chr(46))'} AS DOUBLE)"
        )
        return Typed(f"COALESCE({simple}, TRY_CAST({plain} AS DOUBLE))", A_DOUBLE)

    def moment_in(self, text: str, field: Field) -> Typed:
        found, kind = self.writing(field), field.kind
        stored = MOMENTS[kind]
        if strptime_format(field.domain.format):
            read = (self._as_declared(f"trim({text})", format, field) for format in _variants(field.domain.format))
            return Typed(f"COALESCE({', '.join(read)})", stored)
        if kind == "time":
            is_iso = self.matches(f"trim({text})", rf"^[0-9]?[0-9]:[0-9]{{2}}(:[0-9.]{{2,}})?{formats.ZONE}?$")
            spoken = f"try_strptime(trim({text}), {[clock for clock in CLOCKS if '%p' in clock]})::TIME"
            return Typed(f"CASE WHEN {is_iso} THEN TRY_CAST(trim({text}) AS TIME) ELSE {spoken} END", stored)
        if not found.way:
            return Typed(self._iso_date(text) if kind == "date" else self._iso_timestamp(text, field), stored)
        return Typed(self._as_found(text, found.way, field), stored, found.doubt)

    def _as_found(self, text: str, way: str, field: Field) -> str:
        def read(sql: str) -> str:
            moment = f"try_strptime({sql}, {[way, *(f'{way} {clock}' for clock in CLOCKS)]})"
            # It would take the 25 of 31.1.25 for a year of four digits, and 2025131 for a date.
            is_sound = f"year({moment}) >= 1000" + f" AND {sql} NOT GLOB '???????'" * (way == "%Y%m%d")
            if field.kind == "date":
                return when(f"{is_sound} AND {moment}::TIME = TIME '00:00:00'", f"{moment}::DATE")
            return when(is_sound, _in_zone(moment, field))

        tidied = rf"regexp_replace(trim({text}), {self.text(writing.ODD_SPACE)}, ' \1', 'g')"
        ways = [read(f"trim({text})"), read(tidied)]
        if field.kind == "timestamp":
            with_offset = rf"regexp_replace(regexp_replace({tidied}, '(Z|UTC|GMT)$', '+00'), '{writing.ZONE}', '\1\2')"
            zoned = f"try_strptime({with_offset}, {[f'{way} {clock}%z' for clock in CLOCKS]})"
            ways += [when(f"year({zoned}) >= 1000", zoned)]
        return f"COALESCE({', '.join(ways)})"

    def _iso_date(self, text: str) -> str:
        midnight = rf"[T ]0?0:00(:00(\.0+)?)? ?({formats.ZONE}|UTC)?"
        at_midnight = self.matches(text, rf"^\s*[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}({midnight})?\s*$")
        plain = f"WHEN {text} LIKE '____-__-__' THEN TRY_CAST({text} AS DATE)"
        return f"CASE {plain} WHEN {at_midnight} THEN TRY_CAST(left(trim({text}), 10) AS DATE) END"

    def _iso_timestamp(self, text: str, field: Field) -> str:
        def read(sql: str) -> str:
            zoned = f"TRY_CAST({sql} AS TIMESTAMPTZ)"
            local = _in_zone(f"TRY_CAST({sql} AS TIMESTAMP)", field)
            moment = f"CASE WHEN {self.matches(sql, formats.WITH_ZONE)} THEN {zoned} ELSE {local} END"
            is_whole = f"regexp_full_match({sql}, '[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}({_ISO_CLOCK})?')"
            return when(is_whole, zoned if field.domain.default_zone == "UTC" else moment)

        tidied = rf"regexp_replace(replace(upper(trim({text})), ',', '.'), ' *([-+][0-9:]+|Z)(\[.+\])?$', '\1')"
        # The usual forms need no calendar of zones, which takes three times as long.
        ends = ["Z", ""] if field.domain.default_zone == "UTC" else ["Z"]
        is_utc = " OR ".join(f"{text} LIKE '____-__-_____:__:__{end}'" for end in ends)
        in_utc = when(is_utc, f"make_timestamptz(epoch_us(TRY_CAST({text} AS TIMESTAMP)))")
        return f"COALESCE({in_utc}, {read(text)}, {read(tidied)})"

    def _as_declared(self, text: str, format: str, field: Field) -> str:
        directives = strptime_format(format) or ""
        has_zone = "%z" in directives
        subject = f"regexp_replace({text}, 'Z$', '+00:00')" if has_zone else text
        moment = f"try_strptime({subject}, [{self.text(directives)}, {self.text(directives.replace('%f', '%n'))}])"
        if field.kind != "timestamp":
            moment = f"{moment}::TIMESTAMP::{field.kind.upper()}"
        elif not has_zone:
            moment = _in_zone(moment, field)
        return when(f"regexp_full_match({text}, {self.text(_shape(format))})", moment)


def _whole(text: str, plain: str) -> str:
    """`plain` is the same number with a decimal point, and nothing between its digits."""
    near = "TRY_CAST(p AS DOUBLE)"
    read = f"""CASE WHEN regexp_full_match(p, '[-+]?[0-9]+(\\.0*)?') THEN TRY_CAST(p AS HUGEINT)
        WHEN {near} = floor({near}) AND contains(lower(p), 'e') THEN TRY_CAST({near} AS HUGEINT) END"""
    # The lambda only gives `plain` a name, so that it is planned and worked out once.
    return f"""CASE WHEN {text} NOT GLOB '*[!0-9]*' AND strlen({text}) < 19 THEN TRY_CAST({text} AS BIGINT)::HUGEINT
        ELSE list_transform([{plain}], lambda p: {read})[1] END"""


def _in_zone(moment: str, field: Field) -> str:
    if (offset := field.zone.utcoffset(None)) is not None:
        return f"({moment} - to_seconds({offset.total_seconds()}))::TIMESTAMPTZ"
    return f"timezone('{field.zone}', {moment})"


def _variants(format: str) -> list[str]:
    """With and without each of the first few parts in square brackets."""
    parts = re.split(r"\[([^][']*)\]", format, maxsplit=4)
    choices = ((part, "") if at % 2 else (part,) for at, part in enumerate(parts))
    return [variant for chosen in itertools.product(*choices) if strptime_format(variant := "".join(chosen))]


def _shape(format: str) -> str:
    """strptime takes one digit where the format asks for two."""

    def piece(token: re.Match[str]) -> str:
        letter, width = token[2], len(token[0])
        if not letter or letter == "T":
            return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", token[1] or token[0])
        if letter in "aEZXx" or (letter == "M" and width > 2):
            return ".+"
        return "[0-9]" + ("{2}" if width == 2 and letter != "S" else _DIGITS.get(letter, "{1,2}"))

    return re.sub(r"'([^']*)'|([A-Za-z])\2*|.", piece, format, flags=re.DOTALL)
