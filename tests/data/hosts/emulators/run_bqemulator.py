"""Runs bqemulator, with what it lacks: a sign-in that can fail, and some of the functions on JSON."""

import re
from pathlib import Path

import duckdb
import duckdb_extension_spatial
import jwt
from bqemulator import server
from bqemulator.config import Settings
from front import FOLDER, PORT, before, set_answer, with_own
from starlette.responses import JSONResponse

TOKEN = (FOLDER / "secret").read_text()
# As GoogleSQL's manual describes them, in DuckDB's SQL.
FUNCTIONS = {
    "JSON_TYPE(v)": """CASE WHEN json_type(v) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN 'number'
        ELSE replace(lower(json_type(v)), 'varchar', 'string') END""",
    "JSON_KEYS(v, depth)": """list_transform(
        json_keys(v), lambda k: CASE WHEN regexp_full_match(k, '\\w+') THEN k ELSE to_json(k)::VARCHAR END)""",
}


def token_for(assertion):
    try:
        jwt.decode(assertion, (FOLDER / "public.pem").read_bytes(), ["RS256"], options={"verify_aud": False})
    except jwt.InvalidTokenError:
        return JSONResponse({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, 400)
    return JSONResponse({"access_token": TOKEN, "expires_in": 3600})


async def decide(asked, emulate):
    body = asked["body"]
    if asked["path"] == "/token":
        return token_for(body["assertion"])
    query = body.get("configuration", {}).get("query", {})
    if isinstance(answer := set_answer(query.get("query") or asked["path"] + "?"), list):
        status, reason, message = answer
        error = {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
        return JSONResponse({"error": error}, status)
    if answer:
        return JSONResponse(answer)
    if query:
        # The emulator knows the pseudocolumns only without quotes.
        query["query"] = with_own(FUNCTIONS, re.sub(r"`(_PARTITION\w+)`", r"\1", query["query"]))
    return await emulate(body)


def app_for(context):
    for name, sql in FUNCTIONS.items():
        context.engine.execute(f"CREATE MACRO OWN_{name} AS {sql}")
    return before(create_app(context), decide)


# From its wheel into the home folder, so that the emulator's own INSTALL finds it there, and downloads nothing.
(spatial,) = Path(duckdb_extension_spatial.__file__).parent.rglob("spatial.duckdb_extension")
duckdb.connect().install_extension(str(spatial))
create_app, server.create_app = server.create_app, app_for
server.run_forever(
    Settings(rest_port=PORT, grpc_port=0, enable_format_extensions=False, metrics_enabled=False, log_level="warning")
)
