"""The sample mesh's tables and roles, in a throwaway PostgreSQL."""

import secrets
from pathlib import Path

from agreements.provisioning.postgres import sql
from meshgov.core.values import Json
from meshgov.demo import loading, sample
from meshgov.demo.postgres import Postgres

_TYPES = {"string": "text", "number": "numeric"}
_READABLE = """
SELECT rolname, nspname || '.' || relname, array_agg(attname::text ORDER BY attnum)
FROM pg_roles, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE rolname = ANY(%s) AND nspname = ANY(%s) AND relkind = 'r'
  AND has_schema_privilege(rolname, n.oid, 'USAGE') AND has_column_privilege(rolname, c.oid, attnum, 'SELECT')
GROUP BY 1, 2 ORDER BY 1, 2
"""


class Warehouse(Postgres):
    def __init__(self, folder_of_programs: Path) -> None:
        super().__init__(folder_of_programs)
        self.reader_password = secrets.token_hex(4)
        teams = sample.mesh()["teams"]
        self.schemas = {team: facts["schema"] for team, facts in teams.items()}
        self.principals = {team: [f"{team}_ro"] for team in teams} | {sample.email(p): [p] for p in ("carl", "ben")}

    def open(self) -> None:
        self.create()
        self.start()
        with self.connect() as server:
            server.execute(f"CREATE ROLE steward LOGIN CREATEROLE PASSWORD {sql.text(self.password)}".encode())
            server.execute(f"CREATE DATABASE {sample.DATABASE} OWNER steward".encode())
        self.run(";\n".join(self._statements()))

    def run(self, statements: str) -> int:
        """Returns how many rows the first of them found or changed."""
        with self.connect(sample.DATABASE, "steward") as database:
            return database.execute(statements.encode()).rowcount

    def _statements(self) -> list[str]:
        password = sql.text(self.reader_password)
        statements = [f"CREATE ROLE {role} LOGIN PASSWORD {password}" for (role,) in self.principals.values()]
        statements += [
            "CREATE ROLE dashboards LOGIN IN ROLE marketing_ro, finance_ro",
            "CREATE ROLE mia LOGIN IN ROLE marketing_ro",
        ]
        statements += [f"CREATE SCHEMA {schema}" for schema in self.schemas.values()]
        for name in sample.in_warehouse():
            columns = ", ".join(f"{sql.name(c[0])} {_TYPES.get(c[1], c[1])}" for c in sample.columns(name))
            statements.append(f"CREATE TABLE {sql.name(sample.schema_of(name), name)} ({columns})")
        statements += [*loading.inserts(1, loading.ROWS), loading.FAULTS["refunds"].cause]
        # Nobody has written a contract for this one.
        statements.append("CREATE TABLE sales.orders_backup AS SELECT * FROM sales.orders LIMIT 100")
        # A grant made by hand, as every real warehouse has. It will keep one removal from succeeding.
        return [
            *statements,
            "GRANT USAGE ON SCHEMA crm TO logistics_ro",
            "GRANT SELECT (topic) ON crm.tickets TO logistics_ro",
            # One of these two has been adopted, and nobody knows of the other.
            "CREATE ROLE old_reports LOGIN; CREATE ROLE old_export LOGIN",
            "GRANT USAGE ON SCHEMA sales, crm TO old_reports, old_export",
            "GRANT SELECT (placed_at, amount) ON sales.orders TO old_reports",
            "GRANT SELECT ON crm.profiles TO old_export",
        ]

    def url(self, user: str, password: str) -> str:
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{sample.DATABASE}"

    def connection(self) -> Json:
        owners = {team: [schema] for team, schema in self.schemas.items()}
        return {
            "url": self.url("steward", self.password),
            "mode": "enforce",
            "owners": owners,
            "principals": self.principals,
        }

    def readable(self) -> list[tuple[str, str, list[str]]]:
        with self.connect(sample.DATABASE) as database:
            roles = [role for (role,) in self.principals.values()]
            return database.execute(_READABLE, [roles, list(self.schemas.values())]).fetchall()
