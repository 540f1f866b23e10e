"""Notes in other formats for what only ODCS can say. Exports write them, readers apply them, and people may too."""

import json
import re
from collections.abc import Collection
from typing import Any

from contracts.spec import reading
from contracts.spec.model import Column, Contract, Element
from contracts.spec.placed import Placed
from meshgov.core.errors import Invalid
from meshgov.core.values import Json, as_dict, as_list, stated

KEY, CONTRACT_KEY = "x-meshgov", "x-meshgov-contract"
_OF_CONTRACT = re.compile(r"^[ \t]*(?:--|//|#)[ \t]*meshgov-contract:(.*)$", re.MULTILINE)
_IN_COMMENT = re.compile(r"^ ?meshgov: (\{.*\})[ \t]*$", re.MULTILINE)
_MEANING = ("unit", "pii", "renamedfrom")


def of_contract(text: str, value: Any) -> Json:
    if found := _OF_CONTRACT.search(text):
        # On the line where it stands, so that findings point there.
        return as_dict(reading.parse("\n" * text.count("\n", 0, found.start()) + found[1].strip()))
    return as_dict(as_dict(value[0] if isinstance(value, list) and value else value).get(CONTRACT_KEY))


def apply(node: Placed, note: object) -> None:
    for key, value in as_dict(note).items():
        if key == "customProperties":
            node.add(key, *as_list(value))
        else:
            node[key] = (
                as_dict(node.get(key)) | value if key == "logicalTypeOptions" and isinstance(value, dict) else value
            )


def describe(node: Placed, comment: str) -> None:
    """A comment is the description, except for a line that holds a note."""
    if found := _IN_COMMENT.search(comment):
        try:
            apply(node, json.loads(found[1]))
            comment = comment.replace(found[0], "")
        except RecursionError:
            raise Invalid("too-deep", "A meshgov note is nested too deeply.") from None
        except ValueError:
            pass
    if text := "\n".join(line.strip() for line in comment.strip().split("\n")):
        node["description"] = text


def for_contract(contract: Contract) -> Json:
    team = stated({"name": as_dict(contract.data.get("team")).get("name")})
    return stated({key: contract.data.get(key) for key in ("id", "version", "name", "status")} | {"team": team})


def for_element(element: Element, called: str, keys: Collection[str] = ()) -> Json:
    """Its names if the format calls it otherwise, its meaning, and those further keys that the format cannot say."""
    note: Json = (
        {}
        if called == element.name or not element.name
        else {"name": element.name, "physicalName": element.physical_name}
    )
    note |= {key: element.data.get(key) for key in ("classification", *keys)}
    if not (isinstance(element, Column) and element.primary_key and element.primary_key_position > 0):
        note.pop("primaryKeyPosition", None)
    if isinstance(element, Column):
        note |= {"enum": [{"value": item["value"]} for item in element.enum]} if "enum" in keys else {}
        options = element.logical_type_options
        meaning = ("format", "defaultTimezone") if element.logical_type in ("date", "time", "timestamp") else ()
        note.setdefault("logicalTypeOptions", {key: options[key] for key in meaning if key in options})
        if note["logicalTypeOptions"]:
            note["logicalType"] = element.logical_type
        note["tags"] = element.tags if element.is_personal else None
    customs = element.data.get("customProperties", ())
    return stated(note | {"customProperties": [item for item in customs if item["property"].lower() in _MEANING]})


def in_comment(description: str, note: Json) -> str:
    text = _IN_COMMENT.sub(r"(meshgov) \1", description.strip())
    return "\n".join(filter(None, [text, f"meshgov: {one_line(note)}" if note else ""]))


def one_line(note: Json) -> str:
    return json.dumps(note)
