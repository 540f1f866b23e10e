"""Stands before an emulator, in its environment. It logs each request, and lets `decide` answer or change it."""

import gzip
import json
import re
import sys
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.requests import Request

FOLDER, PORT = Path(sys.argv[1]), int(sys.argv[2])


def set_answer(text):
    answers = json.loads((FOLDER / "answers.json").read_text())
    return next((answer for part, answer in answers.items() if part in text), None)


def with_own(functions, query):
    """Each call of one of the functions goes to the macro that has OWN_ before its name."""
    names = "|".join(name.partition("(")[0] for name in functions)
    calls = rf"""'(?:\\.|[^'\\])*'|"[^"]*"|\b({names})\("""
    return re.sub(calls, lambda found: f"OWN_{found[0]}" if found[1] else found[0], query)


def before(app, decide):
    """`decide` gets what is logged, and a function that asks the emulator, maybe with another body."""

    async def front(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        raw = await request.body()
        raw = gzip.decompress(raw) if request.headers.get("content-encoding") == "gzip" else raw
        body = json.loads(raw) if raw.startswith(b"{") else dict(parse_qsl(raw.decode()))
        asked = {"path": scope["path"], "query": dict(request.query_params), "body": body}
        asked["authorization"] = request.headers.get("authorization", "")
        with (FOLDER / "requests.jsonl").open("a") as log:
            log.write(json.dumps(asked) + "\n")

        async def emulate(body):
            async def again():
                return {"type": "http.request", "body": json.dumps(body).encode()}

            headers = [pair for pair in scope["headers"] if pair[0] != b"content-encoding"]
            await app(scope | {"headers": headers}, again, send)

        if response := await decide(asked, emulate):
            await response(scope, receive, send)
        return None

    return front
