"""Runs fakesnow, with what it lacks: a sign-in that can fail, cancelling, and most functions on VARIANT."""

import asyncio

import duckdb
import jwt
import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.server import app, sessions, shared_fs
from front import FOLDER, PORT, before, set_answer, with_own
from snowflake.connector import ProgrammingError
from starlette.responses import JSONResponse

SECRET = (FOLDER / "secret").read_text()
# As Snowflake's manual describes them, in DuckDB's SQL.
FUNCTIONS = {
    "TYPEOF(v)": "replace(regexp_replace(json_type(v), 'U?BIGINT', 'INTEGER'), 'NULL', 'NULL_VALUE')",
    "STRIP_NULL_VALUE(v)": "CASE WHEN json_type(v) <> 'NULL' THEN v END",
    "AS_ARRAY(v)": "CASE WHEN json_type(v) = 'ARRAY' THEN v END",
    "AS_OBJECT(v)": "CASE WHEN json_type(v) = 'OBJECT' THEN v END",
    "AS_DOUBLE(v)": "CASE WHEN json_type(v) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN v::DOUBLE END",
    "OBJECT_KEYS(v)": "to_json(json_keys(v))",
    "ARRAY_DISTINCT(v)": "to_json(list_distinct(list_transform(v::JSON[], lambda x: coalesce(x::VARCHAR, 'null'))))",
    "ARRAY_GENERATE_RANGE(a, b)": "range(a, b::BIGINT)",
    "GET(v, k)": "json_extract(v, '/' || replace(replace(k::VARCHAR, '~', '~0'), '/', '~1'))",
    "TO_VARCHAR(v)": "json_extract_string(v, '$')",
    "TO_JSON(v)": "v::VARCHAR",
    "COLLATE(t, c)": "t",
}
_execute, locks = FakeSnowflakeCursor._execute, {}


def execute(cursor, transformed, params=None):
    try:
        return _execute(cursor, transformed, params)
    except duckdb.InterruptException:
        raise ProgrammingError("SQL execution canceled", 604, "57014") from None
    except duckdb.Error as error:
        # The driver would try a status of 500 again and again.
        raise ProgrammingError(str(error), 1003, "42000") from None


def refusal(code, message):
    return JSONResponse({"success": False, "code": f"{code:06}", "message": message, "data": {}})


def is_known(login):
    if login.get("AUTHENTICATOR") != "SNOWFLAKE_JWT":
        return SECRET in (login.get("PASSWORD"), login.get("TOKEN"))
    try:
        return jwt.decode(login["TOKEN"], (FOLDER / "public.pem").read_bytes(), ["RS256"])
    except jwt.InvalidTokenError:
        return False


async def decide(asked, emulate):
    body, token = asked["body"], asked["authorization"][17:-1]
    if asked["path"].endswith("login-request") and not is_known(body["data"]):
        return refusal(390100, "Incorrect username or password was specified.")
    if asked["path"].endswith("abort-request") or "SYSTEM$CANCEL_ALL_QUERIES" in body.get("sqlText", ""):
        sessions[token]._duck_conn.interrupt()
        body["sqlText"] = "SELECT 1"
    if not asked["path"].endswith("query-request"):
        return await emulate(body)
    if isinstance(answer := set_answer(body["sqlText"]), list):
        return refusal(*answer)
    if token not in locks:
        locks[token] = asyncio.Lock()
        for name, sql in FUNCTIONS.items():
            sessions[token]._duck_conn.execute(f"CREATE TEMP MACRO OWN_{name} AS {sql}")
    # A session of fakesnow's runs one query at a time.
    async with locks[token]:
        return await emulate(body | {"sqlText": with_own(FUNCTIONS, answer or body["sqlText"])})


FakeSnowflakeCursor._execute = execute
shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false")
uvicorn.run(before(app, decide), host="127.0.0.1", port=PORT, log_level="warning")
