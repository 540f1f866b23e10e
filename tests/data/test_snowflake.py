import base64
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jwt
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from contracts.checks.source import Options
from contracts.formats.loading import load
from contracts.platforms import catalogue
from contracts.platforms.sql import regex
from contracts.platforms.warehouses.snowflake_dialect import SnowflakeDialect, held_as
from meshgov.core.errors import Unavailable
from meshgov.demo.postgres import free_port
from tests.data import every_check, reference
from tests.data.helpers import NOW, broken, checked, column, document, faults, on, one, table
from tests.data.hosts.cloud import new_key, private_bytes, public_bytes
from tests.support.servers import PASSWORD, eventually

# Each is in Snowflake's SQL reference.
FUNCTIONS = """ABS ARRAY_DISTINCT ARRAY_GENERATE_RANGE ARRAY_SIZE AS_ARRAY AS_DOUBLE AS_OBJECT CAST COALESCE COLLATE
COUNT FLATTEN FLOOR GET LEFT LENGTH MAX MIN MOD NULLIF NUMBER OBJECT_KEYS REGEXP_LIKE REGEXP_REPLACE REPLACE RIGHT
RPAD STRIP_NULL_VALUE SUBSTR SUM TO_JSON TO_VARCHAR TO_VARIANT TRY_CAST TRY_PARSE_JSON TYPEOF"""
ORDERS = table("orders", column("id", "integer", minimum=2))
PHRASE = "open sesame"


def emulated(test):
    test = pytest.mark.parametrize("host", ["snowflake"], indirect=True)(test)
    return pytest.mark.heavy(pytest.mark.xdist_group("snowflake")(test))


def variables(host, **given):
    return host.nobody | {f"MESHGOV_SNOWFLAKE_{name}": str(value) for name, value in given.items()}


def signed_in(host, environment, **server):
    """The run, and the request to sign in if there was one."""
    host.load("orders", pa.table({"id": [1, 2]}))
    with host.recording() as requests:
        run = checked(host.server | server, ORDERS, environment=environment)
    logins = [asked for asked in requests() if asked["path"].endswith("login-request")]
    assert len(logins) <= 1
    return run, logins[0] if logins else None


def error_of(run):
    (check,) = run.checks
    assert check.result == "error"
    assert PASSWORD not in check.reason
    return check.reason


def statements(requests):
    return [asked["body"]["sqlText"] for asked in requests if asked["path"].endswith("query-request")]


@emulated
def test_every_kind_of_check_is_pushed_down_as_snowflakes_own_sql(host):
    types = {"text": "VARCHAR", "decimal": "NUMBER(9,2)", "float": "FLOAT", "date": "DATE", "instant": "TIMESTAMP_TZ"}
    columns = {name.upper(): types[kind] for name, kind in every_check.COLUMNS.items()} | {"BODY": "VARIANT"}
    rows = [[*row, json.dumps(body)] for row, body in zip(every_check.ROWS, every_check.DOCUMENTS, strict=True)]
    host.create("EVERYTHING", columns, rows)
    with host.recording() as requests:
        run = on(host, every_check.TABLE, terms=every_check.TERMS)
    assert faults(run) == every_check.FAULTS
    assert run.logs == []
    assert all(check.samples for check in run.checks if check.result == "failed" and check.type != "required")
    queries = [query for query in statements(requests()) if not query.startswith(("SHOW", "DESCRIBE"))]
    assert every_check.functions_in(queries, "snowflake") == set(FUNCTIONS.split())


@emulated
def test_patterns_are_searched_for_and_mean_what_they_do_in_ecma_262(host):
    texts = [*reference.TEXTS, "", "-", "^", "]", "[", "\\", "_", "a-b", "\nb\n", "x:y", "$"]
    patterns = [
        *reference.PATTERNS,
        "b",
        "a|^x",
        "a*?b",
        r"[\]\-]",
        r"[\^\-]",
        r"^[^\^]+$",
        r"[\[-^]",
        r"[+--]",
        r"\[:",
    ]
    patterns += [r"[\\-a]", r"[A-\\]", r"^[\w.:$-]+$", "^$"]
    host.load("texts", pa.table({f"c{at}": texts for at in range(len(patterns))}))
    run = on(host, table("texts", *(column(f"c{at}", "string", pattern=p) for at, p in enumerate(patterns))))
    counted = {pattern: one(run, "pattern", f"c{at}").failed_number for at, pattern in enumerate(patterns)}
    assert counted == {pattern: sum(not regex.searcher(pattern)(text) for text in texts) for pattern in patterns}


def test_a_pattern_is_spelled_in_posix():
    said = SnowflakeDialect().matches("t", r"(?:\d+?)[a\-\]^]$")
    assert said == "((REGEXP_LIKE(COLLATE(t, ''), '.*(([0-9]+)[]a^-]$).*', 's')))"


@pytest.mark.parametrize(
    ("spelled", "kind", "read"),
    [
        ("NUMBER(38,0)", "integer", '"C"'),
        ("NUMBER(10,2)", "number", '"C"'),
        ("DECFLOAT(38)", "number", '"C"'),
        ("VARCHAR(16777216) COLLATE 'en-ci'", "string", '"C"'),
        ("TIMESTAMP_LTZ(9)", "timestamp", '"C"'),
        ("TIME(9)", "time", '"C"'),
        ("VARIANT", "json", '"C"'),
        ("OBJECT(city VARCHAR NOT NULL)", "map", 'CAST("C" AS VARIANT)'),
        ("MAP(VARCHAR(16777216), NUMBER(38,0))", "map", 'CAST("C" AS VARIANT)'),
        ("ARRAY(NUMBER(38,0))", "array", 'CAST("C" AS VARIANT)'),
        ("VECTOR(FLOAT, 3)", "array", 'CAST(CAST("C" AS ARRAY) AS VARIANT)'),
    ],
)
def test_types_are_read_as_describe_spells_them(spelled, kind, read):
    assert (held_as(spelled).kind, SnowflakeDialect().column("C", held_as(spelled))) == (kind, read)


@emulated
def test_a_float_has_64_bits_and_a_view_in_another_schema_is_found(host):
    host.load("readings", pa.table({"x": [0.1, 0.100000001]}))
    host.run(
        "CREATE SCHEMA IF NOT EXISTS marts", "CREATE OR REPLACE VIEW marts.latest AS SELECT x FROM public.readings"
    )
    run = on(host, table("readings", column("x", "number", maximum=0.1), physicalName="marts.latest"))
    assert faults(run) == {"x maximum": 1}


@emulated
def test_names_that_were_made_in_quotes_are_found(host):
    host.run('CREATE SCHEMA IF NOT EXISTS "raw"', 'CREATE OR REPLACE TABLE "raw"."Orders" AS SELECT 1 AS "Id"')
    missing = {'SCHEMA "SHOP"."RAW"': [2043, "Object does not exist, or operation cannot be performed."]}
    for schema in ("raw", '"raw"'):
        with host.answering(missing):
            run = checked(host.server | {"schema": schema}, ORDERS, environment=host.environment)
        assert faults(run) == {"id minimum": 1}
    with host.answering(missing):
        run = checked(host.server | {"database": "SHOP", "schema": "RAW"}, ORDERS, environment=host.environment)
    assert error_of(run).startswith("There is no schema SHOP.RAW, or this role may not see it.")


@emulated
def test_a_schema_may_have_more_tables_than_show_gives_at_once(host):
    pages = {"LIMIT 10000 FROM 'A9999'": "SELECT 0, 'ORDERS'"}
    pages["LIMIT 10000"] = "SELECT 0, 'A' || LPAD(CAST(value AS INTEGER) || '', 4, '0') AS n FROM "
    pages["LIMIT 10000"] += "TABLE(FLATTEN(INPUT => ARRAY_GENERATE_RANGE(0, 10000))) ORDER BY n"
    with host.answering(pages):
        assert faults(signed_in(host, host.environment)[0]) == {"id minimum": 1}


@emulated
def test_schema_only_needs_no_warehouse(host):
    host.create("NESTED", {"ID": "NUMBER(38,0)", "TAGS": "ARRAY", "ADDRESS": "OBJECT"}, [])
    spec = table("nested", column("id", "integer"), column("tags", "object"), column("address", "object"))
    with host.answering({"SELECT": [606, "No active warehouse selected in the current session."]}):
        assert set(faults(on(host, spec, schema_only=True))) == {"tags type"}
        assert "MESHGOV_SNOWFLAKE_WAREHOUSE" in error_of(on(host, spec))


@emulated
def test_the_session_has_its_role_and_warehouse_and_tells_nobody_else(host, monkeypatch):
    from snowflake.connector.auth import _auth

    waits = []
    monkeypatch.setattr(_auth, "detect_platforms", lambda **k: waits.append(k["platform_detection_timeout_seconds"]))
    theirs = {"USERNAME": "checker", "PASSWORD": PASSWORD, "ROLE": "reader", "WAREHOUSE": "large"}
    run, login = signed_in(host, host.nobody | {f"DATACONTRACT_SNOWFLAKE_{k}": v for k, v in theirs.items()})
    assert faults(run) == {"id minimum": 1}
    assert (login["query"]["roleName"], login["query"]["warehouse"], waits) == ("reader", "large", [0])
    session = login["body"]["data"]["SESSION_PARAMETERS"]
    assert (session["TIMEZONE"], session["CLIENT_TELEMETRY_ENABLED"]) == ("UTC", False)


@emulated
def test_many_tables_share_one_sign_in(host):
    for at in range(6):
        host.load(f"t{at}", pa.table({"id": [at]}))
    with host.recording() as requests:
        run = on(host, *(ORDERS | {"name": f"t{at}"} for at in range(6)))
    assert faults(run) == {"id minimum": 2}
    assert sum(asked["path"].endswith("login-request") for asked in requests()) == 1


@emulated
@pytest.mark.parametrize("authenticator", ["", "programmatic_access_token"])
def test_a_token_signs_in(host, authenticator):
    run, login = signed_in(host, variables(host, TOKEN=PASSWORD, PASSWORD="unused", AUTHENTICATOR=authenticator))
    assert faults(run) == {"id minimum": 1}
    assert login["body"]["data"]["AUTHENTICATOR"] == (authenticator.upper() or "OAUTH")
    assert "unused" not in json.dumps(login)


@emulated
@pytest.mark.parametrize("form", ["file", "encrypted file", "text", "encrypted text", "one line", "base64", "theirs"])
def test_a_key_pair_signs_in(host, tmp_path, form):
    phrase = PHRASE if form.startswith(("encrypted", "theirs")) else ""
    (path := tmp_path / "key.p8").write_bytes(private_bytes(host.key, phrase))
    texts = {"text": path.read_text(), "line": path.read_text().replace("\n", "\\n")}
    texts["base64"] = base64.b64encode(private_bytes(host.key, encoding=Encoding.DER)).decode()
    if form == "theirs":
        given = {
            "DATACONTRACT_SNOWFLAKE_PRIVATE_KEY_FILE": str(path),
            "DATACONTRACT_SNOWFLAKE_PRIVATE_KEY_FILE_PWD": phrase,
        }
    elif text := texts.get(form.split()[-1]):
        given = variables(host, PRIVATE_KEY=text, PRIVATE_KEY_PASSPHRASE=phrase)
    else:
        given = variables(host, PRIVATE_KEY_FILE=path, PRIVATE_KEY_PASSPHRASE=phrase)
    run, login = signed_in(host, variables(host, USER="checker") | given)
    claims = jwt.decode(login["body"]["data"]["TOKEN"], host.key.public_key(), ["RS256"], {"require": ["exp", "iat"]})
    fingerprint = base64.b64encode(hashlib.sha256(public_bytes(host.key, Encoding.DER)).digest()).decode()
    assert (claims["sub"], claims["iss"]) == ("ACME-MAIN.CHECKER", f"ACME-MAIN.CHECKER.SHA256:{fingerprint}")
    assert faults(run) == {"id minimum": 1}


@emulated
def test_a_refused_sign_in_names_what_to_check(host):
    locked = private_bytes(host.key, PHRASE).decode()
    cases = [
        ({"PASSWORD": "not-the-one"}, "Check MESHGOV_SNOWFLAKE_USER and MESHGOV_SNOWFLAKE_PASSWORD."),
        ({"TOKEN": "not-the-one"}, "MESHGOV_SNOWFLAKE_TOKEN."),
        ({"PRIVATE_KEY": private_bytes(new_key()).decode()}, "MESHGOV_SNOWFLAKE_PRIVATE_KEY."),
        ({"PRIVATE_KEY": locked}, "check MESHGOV_SNOWFLAKE_PRIVATE_KEY_PASSPHRASE."),
        ({"PRIVATE_KEY": locked, "PRIVATE_KEY_PASSPHRASE": "not-the-one"}, "MESHGOV_SNOWFLAKE_PRIVATE_KEY_PASSPHRASE."),
        ({"PRIVATE_KEY": "not-the-one"}, "Cannot read a private RSA key from MESHGOV_SNOWFLAKE_PRIVATE_KEY."),
        ({"PRIVATE_KEY_FILE": locked}, "Cannot read the file in MESHGOV_SNOWFLAKE_PRIVATE_KEY_FILE"),
        ({}, "Set MESHGOV_SNOWFLAKE_PASSWORD or MESHGOV_SNOWFLAKE_PRIVATE_KEY_FILE or MESHGOV_SNOWFLAKE_TOKEN"),
        ({"USER": "", "PASSWORD": PASSWORD}, "Set MESHGOV_SNOWFLAKE_USER"),
        ({"PASSWORD": PASSWORD, "AUTHENTICATOR": "oauth"}, "Set MESHGOV_SNOWFLAKE_TOKEN"),
        ({"PASSWORD": PASSWORD, "AUTHENTICATOR": "magic"}, "Unknown authenticator"),
        ({"PASSWORD": PASSWORD, "LOGIN_TIMEOUT": "soon"}, "MESHGOV_SNOWFLAKE_LOGIN_TIMEOUT must be a whole number"),
        ({"PASSWORD": PASSWORD, "ACCOUNT": "my account"}, "The account of the server here must be a name"),
        ({"PASSWORD": PASSWORD, "PORT": free_port(), "LOGIN_TIMEOUT": 1}, "Check the account, and the way to it."),
    ]
    for given, said in cases:
        reason = error_of(signed_in(host, variables(host, **{"USER": "checker"} | given))[0])
        assert said in reason
        assert not re.search("not-the-one|BEGIN", reason)


@emulated
def test_a_contract_cannot_turn_tls_off(host):
    environment = variables(host, USER="checker", PASSWORD=PASSWORD, LOGIN_TIMEOUT=1, PROTOCOL="")
    run, login = signed_in(host, environment, customProperties=[{"property": "protocol", "value": "http"}])
    assert ("Cannot use the Snowflake account" in error_of(run), login) == (True, None)


@emulated
def test_a_column_that_is_refused_hides_no_other_and_a_late_query_is_not_tried_again(host):
    host.load("people", pa.table({"id": [1], "ssn": ["x"]}))
    spec = table("people", column("id", "integer", minimum=2), column("ssn", "string", required=True))
    with host.answering({'"SSN"': [1037, "The column is restricted by a Projection Policy."]}):
        run = on(host, spec)
    assert (broken(run), "Projection Policy" in one(run, "required").reason) == ({"id minimum": 1}, True)
    with host.answering({"COUNT": [630, "Statement reached its timeout."]}), host.recording() as requests:
        assert error_of(on(host, spec)) == "Snowflake stopped the query: Statement reached its timeout."
    assert sum("COUNT" in query for query in statements(requests())) == 1


@emulated
def test_an_interrupt_cancels_the_running_query(host):
    host.load("numbers", pa.table({"n": range(2000)}))
    contract = load(json.dumps(document(host.server, ORDERS)).encode(), "c.json").usable().contract
    source = catalogue.opened(contract, contract.servers[0], Options(NOW, host.environment))
    endless = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n = a.n * d.n"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(source.execute, endless)
        eventually(lambda: source.interrupt() or running.done())
    source.close()
    with pytest.raises(Unavailable, match="Snowflake stopped the query"):
        running.result()


@emulated
def test_the_command_checks_a_contract(host, tmp_path):
    host.load("orders", pa.table({"id": [1, 2]}))
    (path := tmp_path / "orders.odcs.json").write_text(json.dumps(document(host.server, ORDERS)))
    command = [Path(sys.executable).with_name("meshgov"), "test", path]
    done = subprocess.run(command, env=os.environ | host.environment, capture_output=True, text=True)
    assert (done.returncode, "1 value is below 2" in done.stdout, done.stderr) == (1, True, "")


def test_a_missing_driver_is_named(monkeypatch):
    for name in ("snowflake", "snowflake_session"):
        monkeypatch.delitem(sys.modules, f"contracts.platforms.warehouses.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "snowflake", None)
    server = {"type": "snowflake", "account": "a", "host": "127.0.0.1", "database": "d", "schema": "s"}
    assert "pip install 'meshgov[snowflake]'" in error_of(checked(server, ORDERS))
