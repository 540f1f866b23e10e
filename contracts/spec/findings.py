"""The catalogue of lint rules, and the report that reading a contract fills. A rule's id never changes."""

from collections.abc import Iterator
from typing import NamedTuple

from meshgov.core.errors import Invalid, MeshError
from meshgov.core.values import Json

ERROR, WARNING = "error", "warning"
MAX_FINDINGS = 100_000


class Rule(NamedTuple):
    id: str
    level: str
    about: str


RULES: dict[str, Rule] = {}


def _rule(id: str, level: str, about: str) -> Rule:
    RULES[id] = Rule(id, level, about)
    return RULES[id]


UNREADABLE = _rule("unreadable", ERROR, "The file is broken, in no known format, or past a limit.")
DUPLICATE_KEY = _rule("duplicate-key", ERROR, "A mapping gives one key twice, or under two spellings.")
DUPLICATE_NAME = _rule("duplicate-name", ERROR, "Two servers, tables or columns share a name, physical name or id.")
MISSPELT = _rule("misspelt", ERROR, "A key or word nearly spells a known one, as `requierd` does.")
MISSING = _rule("missing", ERROR, "Something needed is absent: an id, a column's name, a rule's limit, a host.")
WRONG_VALUE = _rule("wrong-value", ERROR, "A value is of the wrong kind, or none of those allowed.")
BAD_VERSION = _rule("bad-version", ERROR, "The version is not one, or names a standard that meshgov does not read.")
WRONG_TYPE = _rule("not-for-this-type", ERROR, "A constraint cannot apply to its column, as `minimum` to text.")
CONTRADICTION = _rule("contradiction", ERROR, "No value can comply, as with a minimum above the maximum.")
BAD_PATTERN = _rule("bad-pattern", ERROR, "A pattern is no ECMA-262 regular expression.")
DANGLING = _rule("reference-to-nothing", ERROR, "A key, rule or service level names a column that is not there.")
UNRESOLVED = _rule("unresolved-ref", ERROR, "A `$ref` leads nowhere, to a URL, or on the server to a file.")
CREDENTIAL = _rule("credential", ERROR, "A password, token or key is written out. `${NAME}` is none.")
UNSAFE_SQL = _rule("unsafe-sql", ERROR, "A SQL rule is not one SELECT on the contract's own tables.")

OLD_KEY = _rule("old-key", WARNING, "A key of an older or related standard, such as `isNullable`, was translated.")
REPAIRED = _rule("repaired", WARNING, "A value with one clear meaning, such as `version: 1.10`, was put right.")
TOO_NEW = _rule("newer-than-standard", WARNING, "A type or key came into ODCS after the declared `apiVersion`.")
UNKNOWN_KEY = _rule("unknown-key", WARNING, "A key that the standard lacks was kept as a custom property.")
UNCHECKABLE = _rule("uncheckable", WARNING, "A promise was kept, but meshgov cannot measure it.")
ELSEWHERE = _rule("reference-elsewhere", WARNING, "A foreign key in DDL or dbt names a table of another file.")
NOT_CARRIED = _rule("not-carried", WARNING, "A part of the file, such as a gRPC service, has no place in a contract.")
DOUBTFUL = _rule("doubtful", WARNING, "It can be meant, but probably is not: an allowed value of the wrong type.")


class Finding(NamedTuple):
    line: int
    rule: Rule
    message: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}" if self.line else self.message

    def dump(self) -> Json:
        return {"line": self.line or 1, "level": self.rule.level, "rule": self.rule.id, "message": self.message}


class Report:
    def __init__(self) -> None:
        # A dict as an ordered set: an anchor or a $ref repeats the findings of what it names.
        self._findings: dict[Finding, None] = {}
        # Those that cost the contract a table or a column.
        self.losses: list[Finding] = []
        # Whether the file is ODCS 3. What a converter wrote is not for its author to put right.
        self.is_native = True
        # What a foreign key to an unknown table is. A file of DDL or dbt need not hold every table.
        self.dangling = DANGLING

    def add(self, rule: Rule, line: int, message: str, *, loses_columns: bool = False) -> None:
        if len(self._findings) == MAX_FINDINGS:
            raise Invalid(
                "invalid-contract", f"The file has over {MAX_FINDINGS:,} problems. The first: {next(iter(self))}"
            )
        finding = Finding(line, rule, message if len(message) < 600 else f"{message[:300]}…{message[-200:]}")
        self._findings[finding] = None
        if loses_columns:
            self.losses.append(finding)

    def __iter__(self) -> Iterator[Finding]:
        return iter(sorted(self._findings, key=lambda finding: finding.line))

    @property
    def obstacles(self) -> list[Finding]:
        """The errors that keep a contract from being used. The standard's own examples hold references to nothing."""
        return [finding for finding in self if finding.rule.level == ERROR and finding.rule != DANGLING]


def of_refusal(error: MeshError) -> Finding:
    """A file that cannot be read at all has this one finding."""
    line = error.facts.get("line", 1)
    message = error.detail.removeprefix(f"Line {line}: ")
    return Finding(line, UNREADABLE, message[:1].upper() + message[1:])


def refuse(findings: list[Finding]) -> None:
    if findings:
        more = f" There are {len(findings) - 5:,} more problems." if len(findings) > 5 else ""
        facts = {"problems": [finding.dump() for finding in findings[:100]]}
        raise Invalid("invalid-contract", " ".join(map(str, findings[:5])) + more, facts=facts)
