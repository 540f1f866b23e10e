"""Turns what a database says of its tables into the tables of a contract, by way of the SQL reader."""

from contracts.formats.loading import load
from contracts.platforms.database import Described, Description
from meshgov.core.names import join, quoted
from meshgov.core.values import Json


def server_of(description: Description, schema: str, name: str) -> Json:
    return {"server": name} | description.server | ({} if description.dialect == "mysql" else {"schema": schema})


def as_tables(description: Description, chosen: list[Described], notes: list[str]) -> list[Json]:
    """A key to a table that is left out would lead nowhere, so it is kept as a custom property."""
    inside, has_many_schemas = {table[:2] for table in chosen}, len({table.schema for table in chosen}) > 1

    def name(step: str) -> str:
        return f"`{step.replace('`', '``')}`" if description.dialect == "mysql" else quoted(step)

    statements = [
        f"CREATE TABLE {f'{name(table.schema)}.' * has_many_schemas}{name(table.name)} "
        f"({', '.join([*table.parts, *(key for target, key in table.references if target in inside)])});"
        for table in chosen
    ]
    loaded = load("\n".join(statements).encode(), format="sql", dialect=description.dialect).whole()
    notes += [finding.message for finding in loaded.report]
    found = []
    for table, read in zip(chosen, loaded.contract.tables, strict=True):
        data = dict(read.data) | ({"physicalType": "view"} if table.is_view else {})
        # So that a dot in its name is not taken for a schema's.
        if not has_many_schemas and join(table.name) != table.name:
            data["physicalName"] = join(table.name)
        if table.comment:
            data["description"] = table.comment
        if outside := [key for target, key in table.references if target not in inside]:
            data["customProperties"] = [
                *data.get("customProperties", ()),
                {"property": "foreignKeys", "value": outside},
            ]
        columns = data.pop("properties")
        found.append(data | {"properties": columns})
    return found
