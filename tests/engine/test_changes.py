"""The catalogue of change rules: a pair of versions for each."""

import pytest
import yaml

from contracts.changes import comparison
from contracts.changes.catalogue import RULES
from tests.engine.helpers import HEAD, breaking, contract, diff, of_columns

PROD = "{server: prod, type: postgres, host: db, port: 5432, database: shop, schema: sales}"


def col(text):
    """A contract whose column `c` has these keys, beside the key `k`."""
    return of_columns({"name": "k", "id": "k"}, {"name": "c"} | yaml.safe_load(f"{{{text}}}"))


def table(text):
    return of_columns({"name": "a"}, {"name": "b"}, table=yaml.safe_load(f"{{{text}}}"))


def head(text):
    return table("") | yaml.safe_load(f"{{{text}}}")


def options(kind, text):
    return col(f"logicalType: {kind}, logicalTypeOptions: {{{text}}}")


def custom(name, value):
    return f"customProperties: [{{property: {name}, value: {value}}}]"


def level(name, value, more=""):
    return head(f"slaProperties: [{{property: {name}, value: {value}, {more}}}]")


def rule(text):
    return table(f"quality: [{{{text}}}]")


def keyed(*names):
    return of_columns(*({"name": name, "required": True, "primaryKey": name in names} for name in "ab"))


# The first rule is found going from the one version to the other, and the second going back.
BOTH_WAYS = [
    ("table-removed", "table-added", table(""), HEAD),
    ("column-removed", "column-added", table(""), of_columns({"name": "a"})),
    ("column-removed", "required-column-added", col("required: true"), of_columns({"name": "k", "id": "k"})),
    ("object-opened", "object-closed", table(custom("closed", "true")), table("")),
    ("type-widened", "type-narrowed", col("logicalType: integer"), col("logicalType: number")),
    ("variant-added", "variant-removed", col("logicalType: string"), col(custom("anyOf", "[string, boolean]"))),
    ("unit-changed", "unit-stated", col(custom("unit", "km")), col("")),
    ("became-optional", "became-required", col("required: true"), col("")),
    ("value-added", "value-removed", col("enum: [a]"), col("enum: [a, b]")),
    ("value-added", "value-removed", col("enum: [1]"), col("")),
    ("range-widened", "range-narrowed", col("physicalType: int"), col("physicalType: bigint")),
    ("range-widened", "range-narrowed", options("number", "exclusiveMinimum: 0"), options("number", "minimum: 0")),
    (
        "range-widened",
        "range-narrowed",
        options("date", "minimum: '2020-02-01'"),
        options("date", "minimum: '2020-01-31'"),
    ),
    ("precision-raised", "precision-lowered", col("physicalType: float"), col("physicalType: double")),
    (
        "precision-raised",
        "precision-lowered",
        options("number", "multipleOf: 0.1"),
        options("number", "multipleOf: 0.01"),
    ),
    ("text-lengthened", "text-shortened", col("physicalType: varchar(9)"), col("physicalType: text")),
    ("minimum-length-lowered", "minimum-length-raised", options("string", "minLength: 2"), col("logicalType: string")),
    ("pattern-dropped", "pattern-added", options("string", "pattern: a"), col("logicalType: string")),
    (
        "placeholder-allowed",
        "placeholder-ruled-out",
        col("quality: [{metric: missingValues, mustBe: 0}]"),
        col("required: true"),
    ),
    ("size-loosened", "size-tightened", options("array", "uniqueItems: true"), col("logicalType: array")),
    ("uniqueness-dropped", "uniqueness-added", col("unique: true"), col("")),
    ("grain-changed", "primary-key-changed", keyed("a"), keyed("a", "b")),
    (
        "field-uniqueness-dropped",
        "field-uniqueness-added",
        col("properties: [{name: f, unique: true}]"),
        col("properties: [{name: f}]"),
    ),
    ("foreign-key-dropped", "foreign-key-added", col("relationships: [{to: t.k}]"), col("")),
    (
        "quality-weakened",
        "quality-tightened",
        rule("metric: rowCount, mustBeBetween: [5, 9]"),
        rule("metric: rowCount, mustBeGreaterThan: 5"),
    ),
    (
        "quality-weakened",
        "quality-tightened",
        rule("metric: rowCount, mustBe: 5"),
        rule("metric: rowCount, mustBe: 5, severity: warning"),
    ),
    ("quality-weakened", "quality-tightened", rule("type: custom, engine: soda, implementation: x"), table("")),
    ("stated-quality-dropped", "wording-changed", rule("type: text, description: Fine"), table("")),
    ("contract-retired", "contract-revived", table(""), head("status: retired")),
    ("contract-deprecated", "contract-revived", table(""), head("status: deprecated")),
    ("server-removed", "server-added", head(f"servers: [{PROD}]"), table("")),
    ("role-removed", "contract-detail-changed", head("roles: [{role: r}]"), table("")),
    ("service-level-weakened", "service-level-raised", level("latency", "PT1H"), level("ly", 61, "unit: min")),
    ("service-level-weakened", "service-level-raised", level("retention", "unlimited"), level("retention", "P9Y")),
    ("service-level-weakened", "service-level-raised", level("availability", "99.9%"), level("availability", 0.99)),
    (
        "service-level-weakened",
        "service-level-raised",
        level("endOfLife", "'2030-01-01'"),
        level("endOfLife", "'2029-01-01'"),
    ),
    (
        "service-level-weakened",
        "service-level-raised",
        level("timeOfAvailability", "'08:00'"),
        level("timeOfAvailability", "'08:00-01:00'"),
    ),
    ("service-level-removed", "end-announced", level("endOfLife", "'2030-01-01'"), table("")),
    ("deprecated", "detail-changed", col(""), col("deprecated: true")),
]
EITHER_WAY = [
    ("table-renamed", table(""), table("physicalName: other.t")),
    ("columns-reordered", table(""), of_columns({"name": "b"}, {"name": "a"})),
    ("column-renamed", col("id: x"), col("id: x, name: d")),
    ("column-probably-renamed", col(""), col("name: d")),
    ("column-replaced", *(of_columns({"name": "a", "id": x}, {"name": "b", "id": y}) for x, y in ("12", "21"))),
    ("name-changed", col(""), col("name: d, physicalName: c")),
    ("classification-changed", col(""), col("tags: [PII]")),
    ("type-changed", col("logicalType: date"), col("logicalType: timestamp")),
    ("storage-changed", col("physicalType: timestamp"), col("physicalType: timestamptz")),
    ("storage-changed", col("physicalType: geometry"), col("physicalType: geography")),
    ("storage-changed", col("physicalType: 'array<int>'"), col("physicalType: 'array<bigint>'")),
    ("physical-type-changed", col("logicalType: string"), col("physicalType: text")),
    ("type-stated", col("physicalType: text"), col("physicalType: text, logicalType: string")),
    ("time-zone-changed", col("logicalType: timestamp"), options("timestamp", "defaultTimezone: Asia/Tokyo")),
    ("encoding-changed", col(custom("contentEncoding", "base64")), col(custom("contentEncoding", "base16"))),
    ("unit-changed", col(custom("unit", "Mbps")), col(custom("unit", "MBps"))),
    ("time-zone-changed", col("logicalType: date"), options("date", "defaultTimezone: Asia/Tokyo")),
    ("classification-changed", table(""), table("classification: restricted")),
    ("format-changed", options("string", "format: email"), options("string", "format: uri")),
    (
        "embedding-changed",
        options("vector", "dimensions: 3, embeddingModel: a"),
        options("vector", "dimensions: 3, embeddingModel: b"),
    ),
    ("draft-status-changed", table(""), head("status: draft")),
    ("id-changed", table(""), head("id: other")),
    ("data-moved", head(f"servers: [{PROD}]"), head(f"servers: [{PROD.replace('sales', 'hr')}]")),
    ("price-changed", table(""), head("price: {priceAmount: 0}")),
    ("notice-changed", table(""), head(custom("noticePeriod", "P1M"))),
    ("service-level-changed", level("support", "weekdays"), level("support", "always")),
    ("service-level-changed", level("latency", "PT1H", "element: t.a"), level("latency", "PT1H", "element: t.b")),
    ("detail-changed", col(""), col(custom("masked", "false"))),
    ("contract-wording-changed", table(""), head("name: Shop")),
]
PAIRS = [
    *((first, old, new) for first, _, old, new in BOTH_WAYS),
    *((second, new, old) for _, second, old, new in BOTH_WAYS),
    *((id, *pair) for id, a, b in EITHER_WAY for pair in ((a, b), (b, a))),
]


@pytest.mark.parametrize(("id", "old", "new"), PAIRS)
def test_each_rule_finds_its_change(id, old, new):
    assert id in [finding.rule for finding in diff(old, new).findings]


@pytest.mark.parametrize(
    ("loosened", "_", "strict", "loose"), [case for case in BOTH_WAYS if case[0] not in ("service-level-removed",)]
)
def test_taking_a_loosening_back_breaks_no_consumer(loosened, _, strict, loose):
    assert breaking(loose, strict) == []


def test_every_rule_has_a_pair_a_sentence_and_where_it_breaks_advice():
    wire = {id for id in RULES if id.startswith(("proto-", "avro-"))}
    assert {id for id, _, _ in PAIRS} == RULES.keys() - wire
    assert [
        rule.id for rule in RULES.values() if not rule.about or (rule.consumers != "safe" and not rule.advice)
    ] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (col("physicalType: 'NUMERIC(10, 2)'"), col("physicalType: 'decimal(10,2)'")),
        (col("physicalType: 'character varying(3)'"), col("physicalType: VARCHAR(3)")),
        (options("integer", "minimum: 1"), options("integer", "exclusiveMinimum: 0.5, multipleOf: 1")),
        (options("timestamp", "defaultTimezone: Etc/UTC"), col("logicalType: timestamp")),
        (
            col("required: true, unique: true"),
            col("quality: [{metric: nullValues, mustBeLessThan: 1}, {metric: duplicateValues, mustBe: 0}]"),
        ),
        (col("logicalType: number, enum: [1, 2]"), col("logicalType: number, enum: [2.0, '1']")),
        (
            col('tags: [a, b], description: "One  two\\n"'),
            col("tags: [b, a], description: One two, partitioned: false"),
        ),
        (rule("metric: rowCount, mustBeGreaterThan: 4"), rule("metric: rowCount, mustBeGreaterOrEqualTo: 5")),
        (
            rule("type: sql, query: 'select count(*) from t', mustBe: 0"),
            rule("type: sql, query: 'SELECT COUNT( * ) FROM {object};', mustBe: 0"),
        ),
        (col("physicalType: timestamp"), col("physicalType: timestamp(6)")),
        (table(""), table("physicalName: public.t")),
        (options("timestamp", "defaultTimezone: Asia/Calcutta"), options("timestamp", "defaultTimezone: Asia/Kolkata")),
        (col("logicalType: boolean"), col("logicalType: boolean, enum: [true, false]")),
        (col("logicalType: string, enum: [ab]"), col("logicalType: string, enum: [ab], pattern: '^[a-z]+$'")),
        (level("retention", "P1Y"), level("retention", 12, "unit: months")),
        (head(custom("noticePeriod", "P1Y")), head(custom("noticePeriod", "P12M"))),
        (
            head(f"servers: [{PROD}]"),
            head(
                f"servers: [{PROD.replace('postgres', 'postgresql').replace('db', 'DB').replace('5432', '!!str 5432')}]"
            ),
        ),
        (head(f"servers: [{PROD}]"), head(f"servers: [{PROD}]") | {"schema": table("physicalName: sales.t")["schema"]}),
    ],
)
def test_spelling_is_no_change(old, new):
    assert diff(old, new, "both").findings == diff(new, old, "both").findings == []


def test_limits_that_allow_nothing_new_break_nobody():
    assert breaking(options("integer", "minimum: 1, maximum: 5"), col("logicalType: integer, enum: [2, 3]")) == []
    assert (
        breaking(col("quality: [{metric: nullValues, mustBeLessThan: 5, unit: percent}]"), col("required: true")) == []
    )
    assert (
        breaking(
            col("physicalType: int, logicalTypeOptions: {minimum: 0, maximum: 9}"),
            col("physicalType: bigint, logicalTypeOptions: {minimum: 0, maximum: 9}"),
        )
        == []
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("metric: missingValues, mustBeLessThan: 5", "metric: missingValues, mustBe: 0"),
        ("metric: invalidValues, pattern: a, mustBeLessThan: 5", "metric: invalidValues, pattern: a, mustBe: 0"),
        (
            "metric: invalidValues, validValues: [a, b], mustBeLessThan: 5",
            "metric: invalidValues, validValues: [a], mustBeLessThan: 5",
        ),
    ],
)
def test_a_stricter_rule_breaks_only_producers(old, new):
    loose, strict = (col(f"quality: [{{{text}}}]") for text in (old, new))
    assert (breaking(loose, strict), bool(breaking(loose, strict, "producers")), bool(breaking(strict, loose))) == (
        [],
        True,
        True,
    )


def test_a_role_may_gain_rights():
    read, more = (head(f"roles: [{{role: r, access: {access}}}]") for access in ("read-only", "readwrite"))
    assert (breaking(read, more), breaking(more, read)) == ([], ["role-removed"])


def test_keys_and_service_levels_follow_a_rename():
    def version(name, **more):
        levels = [{"property": "latency", "value": "PT1H", "element": f"t.{name}"}]
        columns = [{"name": name, "unique": True} | more, {"name": "ref", "relationships": [{"to": f"t.{name}"}]}]
        return of_columns(*columns, slaProperties=levels)

    renamed = version("new", customProperties=[{"property": "renamedFrom", "value": "old"}])
    assert [(f.rule, f.path) for f in diff(version("old"), renamed).findings] == [("column-renamed", "t.old")]


def test_a_guessed_rename_moves_no_reader():
    def successors(old, new):
        return comparison.Comparison(contract(old), contract(new)).matching.successors()

    assert successors(col("id: x"), col("id: x, name: d")) == {"t.c": "t.d"}
    assert successors(col(""), col("name: d")) == {"t.c": None}


def test_columns_leave_out_what_others_read():
    nested = [{"name": "a.b", "properties": [{"name": "x"}, {"name": "y"}]}, {"name": "z", "unique": True}]
    rules = {"quality": [{"type": "sql", "query": "SELECT min(z) FROM t", "mustBe": 0}]}
    old, new = of_columns(*nested, table=rules), of_columns({"name": "a.b", "properties": [{"name": "y"}]})
    found = {
        path: [f.path for f in diff(old, new, columns=[path]).breaking] for path in ('t."a.b"', 't."a.b".y', "t.z")
    }
    assert found == {'t."a.b"': ['t."a.b".x'], 't."a.b".y': [], "t.z": ["t", "t.z"]}


@pytest.mark.parametrize(
    ("old", "new", "change", "bump", "ok"),
    [
        ("1.2.3", "1.2.3", "", "none", True),
        ("1.2.3", "1.2.2", "", "none", False),
        ("1.2.3", "1.2.3", "description: x", "patch", False),
        ("1.2.3", "1.2.4", "partitioned: true", "minor", False),
        ("1.2.3", "1.3.0", "partitioned: true", "minor", True),
        ("1.9.0", "1.10.0", "physicalName: d", "major", False),
        ("1.9.0", "2.0.0-rc.1", "physicalName: d", "major", True),
        ("2.0.0-rc.1", "2.0.0", "physicalName: d", "major", True),
        ("0.9.0", "0.10.0", "physicalName: d", "minor", True),
        ("0.9.0", "0.9.1", "physicalName: d", "minor", False),
    ],
)
def test_the_bump(old, new, change, bump, ok):
    found = diff(col("") | {"version": old}, col(change) | {"version": new})
    assert (found.bump, found.version_ok) == (bump, ok)


def test_a_findings_id_names_the_outcome_and_not_the_wording_or_the_start():
    def ids(old, new):
        return [finding.id for finding in diff(options("number", old), options("number", new)).breaking]

    assert ids("maximum: 5", "maximum: 9") == ids("maximum: 7", "maximum: 9.0") != ids("maximum: 5", "maximum: 10")
