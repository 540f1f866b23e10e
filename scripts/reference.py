"""Rewrites the parts of the docs that are made from the code: state diagrams, and the tables of events and rules."""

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


def _lint_rules() -> str:
    from contracts.spec.findings import RULES

    rows = (f"| `{rule.id}` | {rule.level} | {rule.about} |\n" for rule in RULES.values())
    return "| Rule | Level | Found when |\n|---|---|---|\n" + "".join(rows)


def _change_rules() -> str:
    from contracts.changes.catalogue import RULES
    from contracts.changes.comparison import RULE_MODULES

    sections = []
    for title, module in RULE_MODULES.items():
        own = (rule for rule in RULES.values() if rule.module == module.__name__)
        rows = "".join(f"| `{rule.id}` | {rule.consumers} | {rule.producers} | {rule.about} |\n" for rule in own)
        sections.append(f"### {title}\n\n| Rule | Consumers | Producers | Found when |\n|---|---|---|---|\n{rows}")
    return "\n".join(sections)


def pages() -> Iterator[tuple[Path, str]]:
    from agreements.gate.models import Proposal
    from agreements.models import Agreement
    from contracts.models import Contract

    parts = {"agreement": _diagram(Agreement), "contract": _diagram(Contract), "proposal": _diagram(Proposal)}
    parts |= {"events": _events(), "lint": _lint_rules(), "changes": _change_rules()}
    for page in sorted(DOCS.glob("*.md")):
        yield page, _PART.sub(lambda match: match[1] + parts[match[2]] + match[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "meshgov.settings"
    django.setup()
    for page, text in pages():
        page.write_text(text, encoding="utf-8")
