"""Dotted names such as `orders.amount`, and the addresses of servers."""

import functools
import re
from collections.abc import Iterable

_STEP = re.compile(r'"((?:[^"]|"")+)"|([^."]+)')
_SAME_PLATFORM = {"postgresql": "postgres", "mariadb": "mysql"}
USUAL_PORTS = {"postgres": 5432, "mysql": 3306}


def join(*steps: str) -> str:
    """A step that holds a dot, comma or quote is double-quoted, as in SQL."""
    return ".".join(quoted(step) if re.search(r"""[.,"']""", step) else step for step in steps)


def quoted(step: str) -> str:
    return '"' + step.replace('"', '""') + '"'


@functools.lru_cache(maxsize=2**15)
def split(path: str) -> tuple[str, ...]:
    """The reverse of `join`. Text that is no path is one step."""
    matches = list(_STEP.finditer(path))
    if ".".join(match[0] for match in matches) != path:
        return (path,)
    return tuple(match[2] or match[1].replace('""', '"') for match in matches) or (path,)


def split_list(text: str) -> list[str]:
    """The paths in a comma-separated list. A quoted comma separates nothing."""
    return [path.strip() for path in re.findall(r'(?:"[^"]*"|[^,])+', text) if path.strip()]


def fits(name: str, pattern: str) -> bool:
    """Whether a name fits a pattern in which only `*` is special."""
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    at = len(first)
    for piece in rest[:-1]:
        if (found := name.find(piece, at)) < 0:
            return False
        at = found + len(piece)
    return name.startswith(first) and name[at:].endswith(rest[-1])


def holds_table(parts: Iterable[str], schema: str, table: str) -> bool:
    """`sales` is a whole schema, and `sales.orders` one table of it. Either may hold `*`."""
    return any(all(map(fits, (schema, table), split(part))) for part in parts)


def platform(server_type: str) -> str:
    return _SAME_PLATFORM.get(server_type.lower(), server_type.lower())


def address(server_type: str, host: str, port: int | str | None, database: str) -> str:
    """One spelling for a database or a bucket. A connection covers the servers that share its address."""
    kind = platform(server_type)
    port = port or USUAL_PORTS.get(kind, "")
    return f"{kind}://{host.lower().strip('[]').rstrip('.')}:{port}/{database}"


def s3_endpoint(url: str) -> tuple[str, int]:
    """The host and the port. Amazon's own have none, since a bucket there is the same through any of them."""
    found = re.match(r"(?:(https?)://)?(\[[^\]]*\]|[^/:]*)(?::([0-9]{1,5}))?", url.strip().lower())
    if not found or not found[2] or found[2].endswith(".amazonaws.com"):
        return "", 0
    return found[2].strip("[]"), int(found[3] or (80 if found[1] == "http" else 443))
