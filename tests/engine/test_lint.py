import pytest

from contracts.formats.loading import load
from contracts.spec import findings
from contracts.spec.repairs import standard
from meshgov.core.errors import MeshError
from tests.engine.helpers import column, diff, read, said

BASE = """\
apiVersion: v3.2.0
kind: DataContract
id: orders
version: 1.0.0
status: active
servers:
  - {server: prod, type: postgres, host: db.example.com, port: 5432, database: shop, schema: sales}
schema:
  - name: orders
    properties:
      - {name: id, logicalType: string, required: true}
      - {name: amount, logicalType: number, logicalTypeOptions: {minimum: 0, maximum: 100}}
      - {name: country, logicalType: string, tags: [x]}
      - {name: at, logicalType: timestamp}
slaProperties:
  - {property: latency, value: 1, unit: d, element: orders.at}
"""
TAGS, BOUNDS = "tags: [x]", "minimum: 0, maximum: 100"


def sql(query):
    return f'quality: [{{type: sql, query: "{query}", mustBe: 0}}]'


PROBLEMS = [
    ("status: active", "id: other", 5, "duplicate-key"),
    ("required: true", "required: true, nullable: true", 11, "duplicate-key"),
    ("name: country", "name: amount", 13, "duplicate-name"),
    ("name: country", "name: country, physicalName: amount", 13, "duplicate-name"),
    *((TAGS, f"{key}: 1", 13, "misspelt") for key in ("requierd", "Required", "uniqe", "primary_key", "minLenght")),
    *(
        (TAGS, words, 13, "misspelt")
        for words in ("classification: confidental", "format: emial", sql("SELECT {proprety}"))
    ),
    (TAGS, "quality: [{metric: nullValues, mustBeLessThan: 5, unit: precent}]", 13, "misspelt"),
    ("port: 5432", "port: 99999", 7, "wrong-value"),
    ("1.0.0", "2024-01-31", 4, "bad-version"),
    *(
        ("schema: sales", f"schema: sales, {secret}", 7, "credential")
        for secret in (
            "pass: hunter2",
            "url: 'pg://u:x/hunter2@h'",
            "link: 'https://h/x?sv=1&sig=hunter2'",
            "accountKey: hunter2",
        )
    ),
    ("db.example.com", "'u:hunter2@db'", 7, "credential"),
    ("minimum", "minimun", 12, "misspelt"),
    ("logicalType: number", "logicalType: nubmer", 12, "misspelt"),
    ("property: latency", "property: latancy", 16, "misspelt"),
    ("type: postgres", "type: postgress", 7, "misspelt"),
    ("slaProperties", "slaPropertys", 15, "misspelt"),
    (TAGS, "quality: [{metric: nullValue, mustBe: 0}]", 13, "misspelt"),
    (TAGS, "quality: [{metric: invalidValues, arguments: {validValue: [a]}, mustBe: 0}]", 13, "misspelt"),
    ("id: orders\n", "name: orders\n", 1, "missing"),
    ("host: db.example.com, ", "", 7, "missing"),
    (TAGS, "quality: [{metric: nullValues}]", 13, "missing"),
    ("name: country, ", "", 13, "missing"),
    ("required: true", "required: maybe", 11, "wrong-value"),
    ("unit: d", "unit: fortnights", 16, "wrong-value"),
    (TAGS, "logicalTypeOptions: {maxLength: -1}", 13, "wrong-value"),
    ("timestamp}", "timestamp, logicalTypeOptions: {defaultTimezone: Europe/Berln}}", 14, "wrong-value"),
    ("timestamp}", "timestamp, logicalTypeOptions: {minimum: yesterday}}", 14, "wrong-value"),
    ("1.0.0", "banana", 4, "bad-version"),
    ("v3.2.0", "v9", 1, "bad-version"),
    (TAGS, "logicalTypeOptions: {minimum: 1}", 13, "not-for-this-type"),
    (BOUNDS, "minimum: 200, maximum: 100", 12, "contradiction"),
    (BOUNDS, "exclusiveMinimum: 1, maximum: 1", 12, "contradiction"),
    (TAGS, "physicalType: char(2), logicalTypeOptions: {minLength: 3}", 13, "contradiction"),
    (TAGS, "quality: [{metric: nullValues, mustBeBetween: [5, 1]}]", 13, "contradiction"),
    *((TAGS, f"logicalTypeOptions: {{pattern: '{bad}'}}", 13, "bad-pattern") for bad in ("[A-Z", "(?P<a>x)", "a{2,1}")),
    ("orders.at", "order.at", 16, "reference-to-nothing"),
    (TAGS, "relationships: [{to: orders.nation}]", 13, "reference-to-nothing"),
    (
        "    properties:",
        "    quality: [{metric: duplicateValues, arguments: {properties: [id, x]}, mustBe: 0}]\n    properties:",
        10,
        "reference-to-nothing",
    ),
    ("schema: sales", "schema: sales, password: hunter2", 7, "credential"),
    ("db.example.com", "'postgresql://a:hunter2@db/x'", 7, "credential"),
    ("schema: sales", "schema: sales, customProperties: [{property: apiKey, value: hunter2}]", 7, "credential"),
    *(
        (TAGS, sql(query), 13, "unsafe-sql")
        for query in (
            "DELETE FROM orders",
            "SELECT 1; SELECT 2",
            "SELECT count(*) FROM hr.orders",
            "SELECT (SELECT max(x) FROM salaries) FROM orders",
            "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM gone",
            "SELECT 1 FROM (WITH pay AS (SELECT 1) SELECT 1 FROM pay) a, pay",
            "SELECT 1 INTO copy FROM orders",
            "SELECT count(*) FROM read_csv('x.csv')",
            "SELECT count(*) FROM 'x.csv'",
            "SELECT pg_read_file('x')",
            "SELEKT 1 FROM",
        )
    ),
]


@pytest.mark.parametrize(("old", "new", "line", "rule"), PROBLEMS)
def test_what_cannot_be_meant_is_an_error_on_its_line(old, new, line, rule):
    assert old in BASE
    loaded = read(BASE.replace(old, new, 1))
    assert (line, rule) in said(loaded)
    assert findings.RULES[rule].level == "error"
    assert "hunter2" not in f"{loaded.contract.data} {list(loaded.report)}"


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("required: true", "isNullable: false", "old-key"),
        ("required: true", "nullable: no", "old-key"),
        (f"logicalTypeOptions: {{{BOUNDS}}}", BOUNDS, "old-key"),
        ("element:", "column:", "old-key"),
        ("v3.2.0", "3.2.0", "repaired"),
        ("1.0.0", "1.0", "repaired"),
        ("1.0.0", "v1.0.0", "repaired"),
        ("status: active", "status: Current", "repaired"),
        ("logicalType: number", "logicalType: Number", "repaired"),
        ("port: 5432, ", "", "repaired"),
        (TAGS, "tags: x", "repaired"),
        ("v3.2.0", "v3.0.2", "newer-than-standard"),
    ],
)
def test_what_has_one_clear_meaning_is_repaired_with_a_warning(old, new, rule):
    loaded = read(BASE.replace(old, new, 1))
    assert {found for _, found in said(loaded)} == {rule}
    assert diff(read(BASE), loaded, "both").findings == []


@pytest.mark.parametrize(
    "addition",
    [
        "x-owner: me",
        sql("WITH X AS (SELECT * FROM orders) SELECT count(pg_typeof(e)) FROM x, jsonb_each(id::jsonb) e"),
        "relationships: [{to: schema/orders/properties/id}, {to: 'other.yaml#/schema/a/properties/b'}]",
        r"logicalTypeOptions: {pattern: '^(?<a>\p{L})(?!x)\-?'}",
        sql("WITH a AS (SELECT * FROM sales.orders) SELECT count({property}) FROM a JOIN ${object} o ON true;"),
        sql("SELECT count(*) FROM orders WHERE country = 'DELETE; FROM x' -- UPDATE"),
    ],
)
def test_a_clean_contract_has_no_finding(addition):
    assert said(read(BASE.replace(TAGS, addition))) == []


def test_a_tables_relationship_may_name_one_column():
    assert (
        said(
            read(
                BASE.replace(
                    "    properties:", "    relationships: [{from: orders.country, to: orders.id}]\n    properties:"
                )
            )
        )
        == []
    )


def test_a_placeholder_is_no_password_and_a_column_may_be_called_one():
    text = BASE.replace("schema: sales", "schema: sales, password: '${DB_PASSWORD}'").replace("country", "password")
    assert said(read(text)) == [(7, "unknown-key")]


def test_what_only_sounds_like_a_secret_is_none():
    customs = (
        "[{property: costPerToken, value: 0.01}, {property: isSecret, value: 'no'}, {property: pwd, value: '${env:A}'}]"
    )
    purpose = "Sign in at postgres://USER:<password>@host, or https://host:8443/@team"
    assert said(read(f"{BASE}customProperties: {customs}\ndescription: {{purpose: '{purpose}'}}")) == []


def test_a_near_miss_names_what_was_meant_and_is_read_as_that():
    loaded = read(BASE.replace("required", "requierd"))
    assert [finding.message for finding in loaded.report] == ["There is no key requierd. Did you mean required?"]
    assert column(loaded, "orders.id").required
    with pytest.raises(MeshError, match="Line 11"):
        loaded.usable()


def test_a_reference_to_nothing_is_an_error_that_stops_nothing():
    loaded = read(BASE.replace("orders.at", "orders.att")).usable()
    assert "Did you mean orders.at?" in next(iter(loaded.report)).message


def test_nothing_that_is_not_understood_is_dropped():
    loaded = read(BASE.replace(TAGS, "steward: Kim, logicalTypeOptions: {precision: 3}") + "price: {vat: 19}\n")
    assert said(loaded) == [(13, "unknown-key")] * 2 + [(17, "unknown-key")]
    assert (column(loaded, "orders.country").customs, loaded.contract.custom("vat")) == (
        {"steward": "Kim", "precision": 3},
        19,
    )


def test_odcs_3_0_keeps_its_meaning():
    old = BASE.replace("v3.2.0", "v3.0.2").replace(
        "logicalType: timestamp", "logicalType: date, physicalType: timestamp"
    )
    old = old.replace(BOUNDS, f"{BOUNDS}, exclusiveMinimum: true").replace(
        TAGS, "quality: [{rule: validValues, validValues: [DE]}]"
    )
    new = BASE.replace("timestamp", "timestamp, physicalType: timestamp").replace("minimum", "exclusiveMinimum")
    assert diff(read(old), read(new.replace(TAGS, "enum: [{value: DE}]")), "both").findings == []


def test_a_platform_that_odcs_does_not_list_is_kept():
    (server,) = read(BASE.replace("postgres", "mongodb")).usable().contract.servers
    assert (server.data["type"], server.platform, server.settings["database"]) == ("custom", "mongodb", "shop")


def test_lines_are_right_in_json_and_behind_anchors():
    assert said(
        read('{"kind": "DataContract", "apiVersion": "v3.2.0",\n"id": "a{", "name": "}",\n\t"version": "x"}')
    ) == [(3, "bad-version")]
    shared = BASE.replace("{name: id,", "&first {uniqe: true, name: id,").replace(
        "{name: country,", "{<<: *first, name: country,"
    )
    assert said(read(shared)) == [(11, "misspelt")]


@pytest.mark.parametrize(
    ("old", "new"),
    [("name: country, ", ""), ("schema:\n", "models:\n"), ("slaProperties", "schema: []\nslaProperties")],
)
def test_a_contract_that_lost_columns_is_not_whole(old, new):
    with pytest.raises(MeshError, match="Line"):
        load(BASE.replace(old, new, 1).encode()).whole()


def test_a_flood_of_unknown_keys_is_refused():
    with pytest.raises(MeshError, match="at most 1,000 keys"):
        read(BASE + "".join(f"key{number}: 1\n" for number in range(1001)))


def test_every_key_of_the_standard_is_known():
    assert {"slaProperties", "schema"} <= standard.form(standard.schema()).known
    assert standard.named("Server").when("s3").required == ["server", "type", "location"]
    assert "maxLength" not in standard.named("SchemaProperty").when("integer")["logicalTypeOptions"].known


@pytest.mark.parametrize(
    "text",
    [
        "apiVersion: v3.0.0\nkind: DataContract\nid: orders\nversion: 1.0.0\nschema: [{name: n, type: integer}]",
        "dataContractSpecification: 1.1.0\nid: orders\ninfo: {version: 1.0.0}\nschema: [{name: n, type: integer}]",
        "apiVersion: v3.0.0\nid: orders\nversion: 1.0.0\nmodels: {orders: {fields: {n: {type: integer}}}}",
        "$schema: x.json\nkind: DataContract\nid: orders\nversion: 1.0.0\n"
        "schema: [{name: orders, properties: [{name: n, logicalType: integer}]}]",
    ],
)
def test_a_list_of_columns_or_a_mix_of_two_standards_keeps_its_columns(text):
    contract = load(text.encode()).usable().contract
    assert [(found.path, found.column.logical_type) for found in contract.columns] == [("orders.n", "integer")]
    assert contract.version == "1.0.0"
