"""Rewrites the parts of the docs that are made from the code: the state diagrams and the table of events."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import django

DOCS = Path(__file__).parent.parent / "docs"
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _diagram(model: Any) -> str:
    field = model._meta.get_field("state")
    arrows: dict[tuple[str, str], list[str]] = {}
    for move in sorted(field.get_all_transitions(model), key=lambda move: (move.source, move.target, move.name)):
        arrows.setdefault((move.source, move.target), []).append(move.name.replace("_", " "))
    lines = [f"    {source} --> {target}: {', '.join(names)}\n" for (source, target), names in arrows.items()]
    return f"```mermaid\nstateDiagram-v2\n    [*] --> {field.default}\n{''.join(lines)}```\n"


def _events() -> str:
    from meshgov.core.log.events import CATALOGUE, SHARED

    rows = ["| Name | Prefix | Meaning | `data` |", "|---|---|---|---|"]
    for name, kind in sorted(CATALOGUE.items()):
        fields = [f"`{field.alias}`" for key, field in kind.model_fields.items() if key not in ("id", "generation")]
        shown = "the provisioning report" if hasattr(kind, "becomes") else ", ".join(fields)
        rows.append(
            f"| `{name}` | {'shared' if kind.cloud_type.startswith(SHARED) else 'ours'} | {kind.__doc__} | {shown} |"
        )
    return "\n".join(rows) + "\n"


def pages() -> Iterator[tuple[Path, str]]:
    from agreements.models import Agreement
    from contracts.models import Contract

    parts = {"agreement": _diagram(Agreement), "contract": _diagram(Contract), "events": _events()}
    for page in sorted(DOCS.glob("*.md")):
        yield page, _PART.sub(lambda match: match[1] + parts[match[2]] + match[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "meshgov.settings"
    django.setup()
    for page, text in pages():
        page.write_text(text, encoding="utf-8")
