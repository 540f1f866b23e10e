"""Dotted names such as `orders.amount`, and the addresses of servers."""

import functools
import re

_STEP = re.compile(r'"((?:[^"]|"")+)"|([^."]+)')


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


def platform(server_type: str) -> str:
    return "postgres" if server_type.lower() == "postgresql" else server_type.lower()


def address(server_type: str, host: str, port: int | str | None, database: str) -> str:
    """One spelling for a database. A connection covers the servers that share its address."""
    kind = platform(server_type)
    port = port or {"postgres": 5432}.get(kind, "")
    return f"{kind}://{host.lower().strip('[]').rstrip('.')}:{port}/{database}"
