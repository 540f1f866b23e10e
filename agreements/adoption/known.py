"""What a server knows of a database already, so that adopting it doubles nothing."""

from meshgov.core import names
from meshgov.core.shapes import Shape


class Offered(Shape):
    """A table that a contract describes."""

    product_id: str = ""
    port: str = ""
    # Each physical column's path in the contract.
    paths: dict[str, str]


class Known(Shape):
    # As the connection has them. Without one, `owners` is None, and any team may describe any table.
    owners: dict[str, list[str]] | None = None
    principals: dict[str, list[str]] = {}
    steward: str = ""
    # By schema.table.
    tables: dict[str, Offered] = {}
    # For each principal, the schema.table.column that agreements have covered. Access that was ended stays ended.
    agreed: dict[str, list[str]] = {}
    # As collection/id.
    ids: list[str] = []

    def owners_of(self, schema: str, table: str) -> list[str]:
        return [team for team, parts in (self.owners or {}).items() if names.holds_table(parts, schema, table)]
