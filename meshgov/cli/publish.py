"""`meshgov publish`: sends files to the server, in an order that works."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meshgov.cli import output
from meshgov.cli.client import Client
from meshgov.cli.output import Format, FormatOption, note
from meshgov.core.errors import Conflict, Invalid, MeshError, Unauthenticated, Unavailable

if TYPE_CHECKING:
    from contracts.spec.reading import Document

# Each may refer to those before it.
COLLECTIONS = ("teams", "datacontracts", "dataproducts", "access")
SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Item:
    file: Path
    collection: str
    id: str
    # What is sent. A contract goes as it was saved, so that the server's errors name its lines.
    body: dict[str, Any]
    order: tuple[object, ...]


def read_file(file: Path) -> "tuple[bytes, Document]":
    from contracts.spec.reading import read
    from meshgov.core.shapes import MAX_BYTES

    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        return data, read(data)
    except OSError as error:
        raise Invalid("unreadable-file", f"Cannot read {file}: {error.strerror}.") from None
    except MeshError as error:
        raise Invalid(error.code, f"{file}: {error.detail}") from None


def _collection_of(value: object, file: Path) -> str | None:
    if not isinstance(value, dict):
        return None
    if value.get("kind") == "DataProduct" or {"outputPorts", "dataProductSpecification"} & value.keys():
        return "dataproducts"
    if value.get("kind") == "DataContract" or "dataContractSpecification" in value:
        return "datacontracts"
    if {"provider", "consumer"} <= value.keys():
        return "access"
    is_team = "members" in value or {"id", "name", "type"} <= value.keys() or file.parent.name == "teams"
    return "teams" if is_team and "kind" not in value else None


def _item(file: Path, *, named: bool) -> Item | None:
    from contracts.spec.versions import Version

    data, document = read_file(file)
    collection = _collection_of(document.value, file)
    if collection is None:
        message = f"{file} is no team, contract, data product or agreement."
        if named:
            raise Invalid(
                "unknown-document", f"{message} A contract has `kind: DataContract`, a product `kind: DataProduct`."
            )
        note(f"Skipped: {message}")
        return None
    version = Version(0, 0, 0)
    with contextlib.suppress(ValueError):
        version = Version.parse(str(document.value.get("version")))
    id = str(document.value.get("id") or file.name.split(".")[0])
    body = {"content": data} if collection.startswith("data") else {"json": document.value}
    return Item(file, collection, id, body, (COLLECTIONS.index(collection), id, version))


def _items(paths: list[Path]) -> Iterator[Item | None]:
    for path in paths:
        if not path.is_dir():
            yield _item(path, named=True)
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in SUFFIXES and file.is_file() and not hidden:
                yield _item(file, named=False)


def publish(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE|FOLDER...")], format: FormatOption = Format.text
) -> None:
    """Send teams, contracts, products and agreements. Nothing is sent unless every file can be read."""
    items = sorted({item.file.resolve(): item for item in _items(paths) if item}.values(), key=lambda item: item.order)
    if not items:
        raise Invalid("nothing-to-publish", "No team, contract, data product or agreement was found.")
    client, results, status = Client(), [], 0
    newest = {(item.collection, item.id): item for item in items}
    for item in items:
        result = {"file": str(item.file), "collection": item.collection, "id": item.id, "published": True}
        try:
            client.call("PUT", item.collection, item.id, **item.body)
        except (Unauthenticated, Unavailable):
            raise
        except MeshError as error:
            # A folder may keep a contract's earlier versions beside the newest.
            if error.code == "version-superseded" and newest[item.collection, item.id] is not item:
                continue
            result |= {"published": False, "code": error.code, "detail": error.detail}
            status = max(status, 1 if isinstance(error, Conflict) else 2)
            note(f"Refused {item.file}: {error.detail} [{error.code}]")
        results.append(result)
        if result["published"] and format is Format.text:
            print(output.plain(f"{item.collection}/{item.id} is up to date with {item.file}"))
    if format is Format.json:
        output.show_json({"results": results})
    raise typer.Exit(status)
