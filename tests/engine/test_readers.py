"""Each format, read into the one model. The samples are made up."""

import json
import select
import socket

import pytest

from contracts.formats.markdown import constraints, type_in_words
from meshgov.core.errors import MeshError
from tests.engine.helpers import breaking, column, diff, read, said


def outline(loaded):
    return {f.path: "; ".join([type_in_words(f.field), *constraints(f.field)]) for f in loaded.contract.everything}


def levels(loaded):
    return {level.property: level.amount() for level in loaded.contract.sla_properties}


DCS = """\
dataContractSpecification: 1.1.0
id: orders
info: {title: Orders, version: 1.2.0, owner: checkout, contact: {name: Help desk, email: help@example.com}}
servers:
  prod: {type: kafka, host: broker.example.com, topic: orders}
terms: {usage: Reports, billing: "1,500 EUR per month", noticePeriod: P1M}
models:
  orders:
    primaryKey: [id, line]
    fields:
      line: {type: int, minimum: 1}
      id: {$ref: "#/definitions/id", required: true}
      price: {type: decimal, precision: 8, scale: 2, config: {unit: EUR}}
      at: {type: timestamp}
      buyer: {$ref: "common.yaml#/definitions/person", pii: true}
      labels: {type: map, keys: {type: text}, values: {type: text, enum: [a, b]}}
definitions:
  id: {type: text, format: uuid, classification: public}
servicelevels:
  availability: {percentage: 99.9%}
  retention: {period: P1Y, unlimited: false}
  latency: {threshold: 25h, sourceTimestampField: orders.at}
  frequency: {interval: daily, type: batch}
"""
COMMON = {
    "common.yaml": "definitions:\n  person: {fields: {name: {type: text}, boss: {$ref: '#/definitions/person'}}, "
    "type: object}"
}


def test_the_data_contract_specification():
    loaded = read(DCS, files=COMMON)
    made = loaded.contract
    assert (said(loaded), loaded.is_as_written) == ([], False)
    assert outline(loaded) == {
        "orders.line": "int; primary key; at least 1",
        "orders.id": "text; primary key; format uuid",
        "orders.price": "decimal(8,2); in EUR",
        "orders.at": "timestamp_tz",
        "orders.buyer": "object",
        "orders.buyer.name": "text",
        "orders.buyer.boss": "object",
        "orders.labels": "map of text to text",
    }
    assert [c.name for c in made.tables[0].primary_key] == ["id", "line"]
    assert (column(loaded, "orders.buyer").level, made.notice_period, made.price.price_amount) == (
        "restricted",
        "P1M",
        1500,
    )
    assert levels(loaded) == {
        "availability": "99.9 percent",
        "retention": "P1Y",
        "latency": "25 hours",
        "frequency": "daily",
        "delivery": "batch",
    }
    for old, new, rule in [
        ("topic: orders", "topic: sales", "data-moved"),
        ("daily", "weekly", "service-level-weakened"),
    ]:
        assert breaking(loaded, read(DCS.replace(old, new), files=COMMON)) == [rule]


def test_its_findings_name_the_lines_of_the_file():
    assert said(
        read(DCS.replace("minimum", "minimun").replace("type: timestamp", "type: timestmap"), files=COMMON)
    ) == [(11, "misspelt"), (14, "misspelt")]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("sql-ddl", "CREATE TABLE stock (sku text NOT NULL)"),
        ("dbt", "models: [{name: stock, columns: [{name: sku, tests: [not_null]}]}]"),
        ("json-schema", '{"title": "stock", "required": ["sku"], "properties": {"sku": {"type": "string"}}}'),
        ("json-schema", {"stock": {"required": ["sku"], "properties": {"sku": {"type": "string"}}}}),
        ("avro", '{"type": "record", "name": "stock", "fields": [{"name": "sku", "type": "string"}]}'),
        ("protobuf", 'syntax = "proto2"; message stock { required string sku = 1; }'),
        ("bigquery", '[{"name": "sku", "type": "STRING", "mode": "REQUIRED"}]'),
    ],
)
def test_an_early_contract_holds_its_tables_in_another_format(kind, body):
    document = {"dataContractSpecification": "0.9.0", "id": "s", "info": {"version": "1.0.0"}}
    assert column(
        read(document | {"schema": {"type": kind, "specification": body}}, "stock.json").usable(), "stock.sku"
    ).required
    with pytest.raises(MeshError, match="embedded schema"):
        read(document | {"schema": {"type": kind, "specification": "{ ("}}).whole()


def test_the_agreement_form():
    loaded = read(
        """
        dataContractSpecification: 0.0.1
        info: {id: a-1, status: approved, noticePeriod: P2M}
        provider: {teamId: checkout, dataProductName: Sales}
        consumer: {teamName: Finance}
        terms: {purpose: Books, costs: $20 per day}
        schema: {specification: dbt, tables: [{name: sales, columns: [{name: id, type: int, tests: [unique]}]}]}
        serviceLevelAgreements: {latency: < 5 minutes, completeness: Everything}
        """
    ).usable()
    assert (outline(loaded), levels(loaded)) == (
        {"sales.id": "int; unique"},
        {"latency": "5 minutes", "completeness": "Everything"},
    )
    assert (loaded.contract.notice_period, loaded.contract.custom("consumer")) == ("P2M", {"teamName": "Finance"})


def test_odcs_2():
    loaded = read(
        """
        kind: DataContract
        apiVersion: v2.2.2
        uuid: u-1
        version: 1.0.0
        server: db.example.com:5432
        productDl: team@example.com
        stakeholders: [{username: sample, comment: Hello}]
        dataset:
          - table: t
            priorTableName: old
            columns:
              - {column: id, isPrimary: true, logicalType: date, physicalType: timestamp}
              - {column: n, isNullable: false, quality: [{code: nullCheck, toolName: Checker, type: dataQuality}]}
        """
    ).usable()
    assert outline(loaded) == {"t.id": "timestamp; primary key", "t.n": 'any; required; {"code":"nullCheck"}'}
    assert (loaded.contract.id, loaded.contract.servers[0].settings) == (
        "u-1",
        {"host": "db.example.com", "port": 5432},
    )


def test_an_ingestion_job_as_it_was_pasted():
    loaded = read(
        '\u201c{\ningestion_jobid: "j", source_db: "bank", source_table: "loans",'
        '\ningestion_frequency_hours: "2", mode: "full"\n};\u201d',
        "job.json",
    )
    made = loaded.usable().contract
    assert (made.id, made.tables[0].name, levels(loaded), made.custom("mode")) == (
        "j",
        "loans",
        {"frequency": "2 hours"},
        "full",
    )


SCHEMA = {
    "$schema": "http://json-schema.org/draft-04/schema#",
    "id": "https://schemas.example.com/order.json",
    "title": "order",
    "allOf": [{"$ref": "parts/base.json"}, {"required": ["total"]}],
    "properties": {
        "total": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "x-unit": "EUR"},
        "day": {"type": "string", "format": "date"},
        "state": {"oneOf": [{"const": "new"}, {"const": "paid"}]},
        "buyer": {"anyOf": [{"$ref": "https://schemas.example.com/parts/person.json#who"}, {"type": "null"}]},
        "code": {"type": ["string", "integer"], "maxLength": 3},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        "parent": {"$ref": "#"},
    },
    "dependencies": {"day": ["state"]},
}
PARTS = {
    "parts/base.json": '{"required": ["id"], "properties": {"id": {"$ref": "../id.yaml"}}}',
    "parts/person.json": '{"$defs": {"p": {"$anchor": "who", "properties": {"age": {"type": "integer"}}}}}',
    "id.yaml": "{type: string, pattern: ^A}",
}


def test_json_schema():
    loaded = read(SCHEMA, "order.json", PARTS)
    assert said(loaded) == []
    assert {path: words for path, words in outline(loaded).items() if ".parent." not in path} == {
        "order.total": "number; required; in EUR; above 0",
        "order.day": "date",
        "order.state": "string; one of new, paid",
        "order.buyer": "object",
        "order.buyer.age": "integer",
        "order.code": "integer or string",
        "order.counts": "map of string to integer",
        "order.parent": 'object; {"dependencies":{"day":["state"]}}',
        "order.id": "string; required; pattern ^A",
    }
    assert "order.parent.total" in outline(loaded)


@pytest.mark.parametrize(
    ("old", "new", "consumers", "producers"),
    [
        ('"maxLength": 3', '"maxLength": 2', [], ["text-shortened"]),
        ('["string", "integer"]', '["string", "integer", "boolean"]', ["variant-added"], []),
        ('["string", "integer"]', '"string"', [], ["variant-removed"]),
        ('"string", "format"', '["string", "null"], "format"', ["became-optional"], []),
        ('{"day": ["state"]}', '{"day": []}', ["quality-weakened"], ["quality-tightened"]),
        ('"title"', '"additionalProperties": false, "title"', [], ["object-closed"]),
        (', "format": "date"', "", ["type-widened"], []),
        ('"EUR"', '"cents"', ["unit-changed"], ["unit-changed"]),
    ],
)
def test_json_schema_changes(old, new, consumers, producers):
    text = json.dumps(SCHEMA)
    assert old in text
    pair = [read(version, "order.json", PARTS) for version in (text, text.replace(old, new))]
    assert (breaking(*pair), breaking(*pair, "producers")) == (consumers, producers)


def test_the_order_of_keys_is_no_change():
    assert (
        diff(read(SCHEMA, "o.json", PARTS), read(json.dumps(SCHEMA, sort_keys=True), "o.json", PARTS), "both").findings
        == []
    )


def test_a_ref_fetches_no_url_and_without_files_reads_none(tmp_path, request):
    listener = socket.create_server(("127.0.0.1", 0))
    request.addfinalizer(listener.close)
    (tmp_path / "near.json").write_text('{"properties": {"leak": {}}}')
    for reference, files, why in [
        (f"http://127.0.0.1:{listener.getsockname()[1]}/x.json", {}, "never fetches a URL"),
        (str(tmp_path / "near.json"), None, "server reads no files"),
        (str(tmp_path / "near.json"), {}, "must be relative"),
        ("gone.json", {}, "no such file"),
        ("#/nowhere", {}, "there is no nowhere"),
    ]:
        for loaded in (
            read({"properties": {"a": {"$ref": reference}}}, files=files),
            read(DCS.replace("common.yaml#/definitions/person", reference), files=files),
        ):
            with pytest.raises(MeshError, match=rf"Line \d+: .*{why}"):
                loaded.usable()
    assert select.select([listener], [], [], 0)[0] == [], "nobody called"


def test_recursion_ends_and_explosions_are_refused():
    def schema(count, targets):
        definitions = {
            f"d{n}": {"properties": {f"p{i}": {"$ref": f"#/$defs/d{t}"} for i, t in enumerate(targets(n))}}
            for n in range(count)
        }
        return {"properties": {"root": {"$ref": "#/$defs/d0"}}, "$defs": definitions}

    assert said(read(schema(12, lambda n: range(12)))) == [(1, "not-carried")]
    assert outline(read({"properties": {"a": {"$ref": "#/properties/a"}}})) == {"contract.a": "any"}
    with pytest.raises(MeshError, match="at most 20,000 columns"):
        read(schema(20, lambda n: [n + 1] * 9 * (n < 19)))
    with pytest.raises(MeshError, match="levels deep"):
        read(schema(2000, lambda n: [n + 1] * (n < 1999)))


PROTO = """\
syntax = "proto3";
package shop.v1;
import "shop/v1/money.proto";
import "google/protobuf/timestamp.proto";
import "absent/validate.proto";
// One order.
message Order {
  option (absent.message) = {a: {b: ";"}};
  enum State { NEW = 0; PAID = 1; }
  string id = 1 [(absent.rule).min = 1, deprecated = true];
  repeated Money parts = 2 [(absent.rule) = {in: [1, 2]}];
  map<int32, State> states = 3 [json_name = "s", (absent.x) = 1];
  oneof payer { uint64 card = 4; Order parent = 5; }
  google.protobuf.Timestamp at = 6;
}
service Orders {}
"""
MONEY = {"../../shop/v1/money.proto": 'syntax = "proto3"; package shop.v1; message Money { sint64 cents = 1; }'}


def test_protobuf():
    loaded = read(PROTO, "order.proto", MONEY)
    assert {path: words for path, words in outline(loaded).items() if ".parent." not in path} == {
        "Order.id": "string; deprecated",
        "Order.parts": "array of object",
        "Order.parts.cents": "sint64",
        "Order.states": "map of int32 to string",
        "Order.card": "uint64",
        "Order.parent": "object",
        "Order.at": "timestamptz",
    }
    assert column(loaded, "Order.card").custom("protobuf") == {
        "field": "card",
        "number": 4,
        "oneof": "payer",
        "type": "uint64",
    }
    assert (loaded.contract.tables[0].description, column(loaded, "Order.card").line()) == ("One order.", 13)
    assert said(loaded) == [(5, "not-carried"), (8, "not-carried"), (16, "not-carried")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PROTO.replace("card = 4", "card = 1"), "Line 13: Field number 1 has already been used"),
        (PROTO.replace("money.proto", "coins.proto"), r"Line 11: .*Money.* is not defined.*coins.proto cannot be read"),
        (PROTO.replace("shop/v1/money", "../money"), "Line 3: .*must be a plain path"),
    ],
)
def test_a_broken_proto_gets_its_line_and_cause(text, words):
    with pytest.raises(MeshError, match=words):
        read(text, "order.proto", MONEY)


AVRO = """{"type": "record", "name": "fleet.Trip", "fields": [
  {"name": "start", "type": {"type": "record", "name": "Place", "fields": [{"name": "zip", "type": "string"}]}},
  {"name": "end", "type": ["null", "fleet.Place"], "default": null, "aliases": ["stop"]},
  {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
  {"name": "fare", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, "unit": "EUR"},
  {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["CAB", "BUS"]}},
  {"name": "extra", "type": {"type": "map", "values": ["int", "string"]}}]}"""


def test_avro():
    loaded = read(AVRO, "trip.avsc")
    assert said(loaded) == []
    assert outline(loaded) == {
        "Trip.start": "object; required",
        "Trip.start.zip": "string; required",
        "Trip.end": "object",
        "Trip.end.zip": "string; required",
        "Trip.at": "timestamptz(3); required",
        "Trip.fare": "decimal(9,2); required; in EUR",
        "Trip.kind": "string; required; one of CAB, BUS",
        "Trip.extra": "map of string to int or string; required",
    }
    assert "avro-encoding-changed" in breaking(read(AVRO.replace("millis", "micros")), loaded)
    assert said(read(AVRO.replace("fleet.Place", "fleet.Plaec"))) == [(3, "wrong-value")]
    assert said(read(AVRO.replace('"BUS"', '"no bus"')))[0][1] == "wrong-value"


DUMP = r"""
\restrict abc
SET client_encoding = 'UTF8';
CREATE TYPE public.state AS ENUM ('new', 'it''s');
CREATE DOMAIN public.cents AS bigint NOT NULL CHECK (VALUE >= 0);
CREATE TYPE place AS (zip varchar(5), city text);
CREATE FUNCTION f() RETURNS int AS $$ SELECT 1; $$ LANGUAGE sql;
CREATE TABLE public.Orders (
    id serial,
    "Ref No" character varying(12) UNIQUE CHECK ("Ref No" ~ '^A' AND length("Ref No") > 2), -- Given by the shop
    state public.state DEFAULT 'new',
    total cents,
    home place,
    tags text[],
    kind text CHECK (((kind)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))),
    share numeric(3, 2) CHECK (share BETWEEN -1 AND 1),
    gone int,
    CONSTRAINT sane CHECK (total > share)
);
ALTER TABLE public.orders OWNER TO etl;
ALTER TABLE ONLY public.orders ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
CREATE TABLE lines (order_id int REFERENCES orders, n smallint, sku text REFERENCES elsewhere (sku));
CREATE UNIQUE INDEX once ON lines USING btree (order_id, n);
ALTER TABLE lines ALTER COLUMN n SET NOT NULL;
ALTER TABLE lines RENAME COLUMN n TO position;
ALTER TABLE orders DROP COLUMN gone;
ALTER TYPE public.state ADD VALUE 'paid';
COMMENT ON COLUMN public.orders.total IS 'With tax';
COPY lines (order_id) FROM stdin;
it's; not SQL
\.
"""


def test_a_dump_or_a_run_of_migrations_gives_the_tables_that_it_leaves():
    loaded = read(DUMP, "shop.sql")
    orders, lines = loaded.contract.tables
    assert outline(loaded) == {
        "orders.id": "serial; primary key",
        "orders.Ref No": "varchar(12); unique; length at least 3; pattern ^A",
        "orders.state": "text; one of new, it's, paid",
        "orders.total": "bigint; required; at least 0",
        "orders.home": "object",
        "orders.home.zip": "varchar(5)",
        "orders.home.city": "text",
        "orders.tags": "array of text",
        "orders.kind": "text; one of a, b",
        "orders.share": "decimal(3, 2); at least -1 and at most 1",
        "lines.order_id": "int",
        "lines.position": "smallint; required",
        "lines.sku": "text",
    }
    assert (orders.physical, [c.description for c in orders.properties if c.description]) == (
        "public.orders",
        ["Given by the shop", "With tax"],
    )
    assert orders.quality[0]["query"] == "SELECT count(*) FROM {object} WHERE NOT (total > share)"
    assert (lines.quality[0]["arguments"], lines.properties[0].relationships) == (
        {"properties": ["order_id", "position"]},
        [{"to": "orders.id"}],
    )
    assert said(loaded) == [(7, "not-carried"), (20, "not-carried"), (22, "reference-elsewhere")]


def test_valid_postgresql_that_the_parser_does_not_know_is_read(warehouse):
    text = """
    CREATE TABLE t (
      a bit varying(5) NOT NULL, b interval day to second(3), exclude int, c text COMPRESSION pglz NOT NULL,
      d national character varying(3),
      e int PRIMARY KEY, CHECK (e > 0) NO INHERIT
    ) WITHOUT OIDS;
    COMMENT ON COLUMN t.a IS E'one\\ntwo'; COMMENT ON COLUMN t.b IS NULL;
    ALTER TABLE t OWNER TO etl, ADD COLUMN z int;
    CREATE SCHEMA s CREATE TABLE u (n int CHECK (n < 9) UNIQUE);
    CREATE TABLE v (LIKE s.u INCLUDING ALL)"""
    warehouse.run(text)
    loaded = read(text, "t.sql").usable()
    assert outline(loaded) == {
        "t.a": "bit varying(5); required",
        "t.b": "interval day to second(3)",
        "t.exclude": "int",
        "t.c": "text; required",
        "t.d": "national character varying(3)",
        "t.e": "int; primary key; above 0",
        "t.z": "int",
        "u.n": "int; unique; below 9",
        "v.n": "int; unique; below 9",
    }
    assert (column(loaded, "t.a").description, column(loaded, "t.e").line()) == ("one\ntwo", 5)


def test_googles_common_types_are_at_hand():
    text = 'syntax = "proto3"; import "google/type/date.proto"; message M { google.type.Date day = 1; }'
    assert "M.day.year" in outline(read(text, "m.proto"))


def test_a_dbt_source_keeps_its_freshness_and_may_share_a_models_name():
    text = DBT.replace("name: buyers,", "name: orders, loaded_at_field: id,").replace(
        "raw,", "raw, freshness: {error_after: {count: 2, period: hour}},"
    )
    (level,) = read(text).usable().contract.sla_properties
    assert (level.property, level.amount(), level.element) == ("freshness", "2 hour", "raw_orders.id")


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        (
            "mysql",
            "CREATE TABLE `t` (`a` int unsigned NOT NULL AUTO_INCREMENT, b enum('x') COMMENT 'B',"
            " PRIMARY KEY (`a`), KEY k (b)) ENGINE=InnoDB",
            ["int unsigned; primary key", "string; one of x"],
        ),
        (
            "snowflake",
            "create or replace table t (a NUMBER(38,0) not null, b TIMESTAMP_NTZ(9))",
            ["decimal(38, 0); required", "timestampntz(9)"],
        ),
        (
            "bigquery",
            "CREATE TABLE `p.d.t` (a ARRAY<STRUCT<n INT64 NOT NULL>>)",
            ["array of object", "int64; required"],
        ),
        (
            "tsql",
            "CREATE TABLE [dbo].[t] ([a] nvarchar(max) NULL, b int IDENTITY(1,1)) ON [A] TEXTIMAGE_ON [A]\nGO\n",
            ["nvarchar(max)", "integer; required"],
        ),
        ("hive", "CREATE EXTERNAL TABLE t (a string) PARTITIONED BY (day date) STORED AS PARQUET", ["string", "date"]),
    ],
)
def test_other_dialects(dialect, text, expected):
    assert list(outline(read(text, "t.sql", dialect=dialect).usable()).values()) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CREATE TABLE a (x int);\n\nCREATE TABLE b (\n  x int,\n  y NOT (\n);", "Line [56]: the SQL cannot be parsed"),
        ("CREATE TABLE a (x int);\nCOMMENT ON TABLE a IS 'open", "Line 2: a quote"),
        ("CREATE TABLE a (LIKE b);", "takes its columns from b"),
        ("CREATE TABLE a (x int);\nCREAT TABLE b (x int);", "Line 2: .*Did you mean CREATE TABLE"),
        ("CREATE TABLE a (\n x int\n y int);", "Line 3: the SQL cannot be parsed"),
        pytest.param(f"CREATE TABLE a (x int{'[]' * 300});", "nested", id="deep"),
        ("SELECT 1;", "describes no column"),
    ],
)
def test_ddl_that_cannot_be_followed_is_refused(text, words):
    with pytest.raises(MeshError, match=words):
        read(text, "x.sql").whole()


DBT = """\
version: 2
sources:
  - {name: raw, tables: [{name: buyers, identifier: BUYERS, columns: [{name: id, tests: [unique]}]}]}
models:
  - name: orders
    constraints: [{type: primary_key, columns: [id, line]}]
    data_tests:
      - dbt_utils.unique_combination_of_columns: {combination_of_columns: [buyer, state]}
    columns:
      - {name: id, data_type: varchar(9), meta: {classification: public}}
      - {name: line, data_type: int, data_tests: [{dbt_utils.accepted_range: {min_value: 0, inclusive: false}}]}
      - name: state
        data_tests:
          - accepted_values: {arguments: {values: [new, paid]}}
          - not_null: {config: {severity: warn}}
      - name: buyer
        tests: [{relationships: {to: "source('raw', 'buyers')", field: id}}, {not_null: {where: line > 1}}]
"""


def test_dbt():
    loaded = read(DBT, "schema.yml")
    assert said(loaded) == []
    assert outline(loaded) == {
        "orders.id": "varchar(9); primary key",
        "orders.line": "int; primary key; above 0",
        "orders.state": "any; one of new, paid; null values must be 0",
        "orders.buyer": 'any; {"not_null":{"where":"line > 1"}}',
        "buyers.id": "any; unique",
    }
    assert breaking(read(DBT.replace("{config: {severity: warn}}", "{}")), loaded) == ["became-optional"]
    assert breaking(loaded, read(DBT.replace("[buyer, state]", "[buyer, state, line]"))) == ["uniqueness-dropped"]
    assert said(read(DBT.replace("[unique]", "[uniqe]"))) == [(3, "misspelt")]


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "rules"),
    [
        ("s.yml", DBT, "name: raw,", "name: raw, schema: landing,", ["table-renamed"]),
        ("s.yml", DBT, "name: raw,", "name: raw, schema: raw,", []),
        ("s.yml", DBT, "    constraints:", "    config: {enabled: false}\n    constraints:", ["table-removed"]),
        ("d.yaml", DCS, "{unit: EUR}", "{unit: EUR, postgresType: 'numeric(9,2)'}", ["range-widened"]),
        ("a.sql", "CREATE TABLE t (a serial, b char)", "serial, b char", "int NOT NULL, b character(1)", []),
        ("a.json", '{"properties": {"a": {"enum": [1, "a"]}}}', "1,", '1, "1",', ["value-added"]),
    ],
)
def test_what_only_a_format_says_is_compared(name, text, old, new, rules):
    assert (
        breaking(read(text, name, COMMON), read(text.replace(old, new), name, COMMON), "consumers" if rules else "both")
        == rules
    )


def test_each_version_of_a_dbt_model_is_a_table():
    text = "models: [{name: m, columns: [{name: a}, {name: b}], versions: [{v: 1},"
    text += " {v: 2, columns: [{include: all, exclude: [b]}]}]}]"
    assert list(outline(read(text))) == ["m_v1.a", "m_v1.b", "m_v2.a"]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (PROTO.split("import")[0] + "message A { int32 a = 1; }", "protobuf"),
        (DUMP, "sql"),
        (AVRO, "avro"),
        (DBT, "dbt"),
    ],
)
def test_a_format_is_found_by_content_alone(text, format):
    assert read(text, "file.txt").format == format


def test_a_note_gives_a_schema_an_id_a_version_and_an_owner():
    loaded = read(
        "\n-- meshgov-contract: {id: shop, version: banana, team: {name: checkout}}\nCREATE TABLE t (a int)", "x.sql"
    )
    assert (loaded.contract.id, loaded.has_version, said(loaded)) == ("shop", True, [(2, "bad-version")])


@pytest.mark.parametrize(
    "text", ["", "# nothing", "[1, 2]", "just words", "a: 1", '{"kind": "DataProduct", "apiVersion": "v1.0.0"}']
)
def test_what_is_no_contract_is_refused(text):
    with pytest.raises(MeshError, match=r"empty|This is not ODCS"):
        read(text, "x.yaml")


def test_ddl_that_sqlglot_does_not_know_loses_no_column():
    spatial = read("CREATE TABLE t (place POINT NOT NULL, n int)", "t.sql", dialect="mysql")
    assert [c.physical_type for c in spatial.contract.tables[0].properties] == ["point", "int"]
    keyed = read("CREATE TABLE t (a int PRIMARY KEY, b int REFERENCES t (a) ON DELETE SET NULL (b))", "t.sql")
    assert list(outline(keyed)) == ["t.a", "t.b"]
