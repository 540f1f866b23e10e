"""The statements that bring one agreement's role from what it holds to what it should."""

from agreements.provisioning.platform import Grant, Plan, TableName
from agreements.provisioning.postgres import sql
from agreements.provisioning.postgres.access import Access
from agreements.provisioning.postgres.catalog import PUBLIC, Privilege, Relation, Securable
from meshgov.core import names
from meshgov.core.words import listed


class Planner:
    def __init__(self, access: Access, holdings: list[Relation], grant: Grant, result: Plan, *, by_hand: bool) -> None:
        self.access, self.catalog, self.grant, self.by_hand = access, access.catalog, grant, by_hand
        # Found by grantee and not by name, since grants follow a table that is renamed.
        self.holdings = holdings
        self.role, self.me = sql.name(grant.role), sql.name(self.catalog.me)
        self.result = result

    def reach(self, wanted: dict[TableName, list[str]]) -> None:
        for table in wanted:
            if failing := self.access.failing_sources(self.catalog.relations[table], self.grant.principal):
                problem = f"The view {names.join(*table)} reads {listed(failing)} with rights that do not allow it"
                self.result.obstacles.append(f"{problem}: its reader's if it is security_invoker, else its owner's.")
        exists = self.grant.role in self.catalog.roles
        if exists:
            self._trim(wanted)
        if exists and not self.grant.cells:
            self._remove()
        elif wanted:
            self._extend(wanted, exists)

    def _held(self, on: Securable) -> list[Privilege]:
        return on.by_grantee.get(self.grant.role, [])

    def _revocable(self, on: Securable, held: list[Privilege], what: str) -> list[Privilege]:
        """Revoking what another grantor gave succeeds and does nothing, even for a superuser."""
        grantors = set(self.access.inherited(self.catalog.me))
        if self.by_hand or self.access.is_superuser(self.catalog.me):
            grantors.add(on.owner)
        for grantor in sorted({privilege.grantor for privilege in held} - grantors):
            self.result.remarks.append(
                f"{grantor} granted {what} to {self.grant.role}, which only {grantor} can revoke."
            )
        return [privilege for privilege in held if privilege.grantor in grantors]

    def _trim(self, wanted: dict[TableName, list[str]]) -> None:
        for relation in self.holdings:
            keep, table = wanted.get(relation.name, []), sql.name(*relation.name)
            excess = [p for p in self._held(relation) if p.kind != "SELECT" or p.column not in keep]
            excess = self._revocable(relation, excess, f"privileges on {names.join(*relation.name)}")
            if not all(self._may(relation, p.kind, p.column) for p in excess):
                # The grants outlive the option under which we made them, and then we cannot take them back.
                remedy = f"GRANT SELECT ON {table} TO {self.me} WITH GRANT OPTION"
                self.result.remarks.append(f"meshgov's account can revoke that only after the owner runs: {remedy};")
                continue
            if not excess:
                continue
            columns = list(dict.fromkeys(p.column for p in excess if p.column))
            whole = any(p.column is None for p in excess)
            step = [f"REVOKE ALL {'' if whole else f'({sql.names(columns)}) '}ON {table} FROM {self.role}"]
            # That takes columns which should stay too, so they come back in the same transaction.
            if restored := [column for column in keep if whole or column in columns]:
                step.append(self._select(relation.name, restored))
            self.result.steps.append(step)
        needed = {schema for schema, _ in wanted}
        for name, schema in self.catalog.schemas.items():
            if (
                name not in needed
                and (held := self._held(schema))
                and self._revocable(schema, held, f"the schema {name}")
            ):
                self.result.steps.append([f"REVOKE ALL ON SCHEMA {sql.name(name)} FROM {self.role}"])

    def _remove(self) -> None:
        # After the privileges, since a session that has run SET ROLE outlives its membership.
        database, steps = self.catalog.database, self.result.steps
        if self._revocable(database, self._held(database), "the database"):
            steps.append([f"REVOKE ALL ON DATABASE {sql.name(self.catalog.database_name)} FROM {self.role}"])
        if self.grant.principal in self._members():
            steps.append([f"REVOKE {self.role} FROM {sql.name(self.grant.principal)}"])
        if not self.result.remarks:
            steps.append([f"DROP ROLE {self.role}"])

    def _members(self) -> set[str]:
        return {membership.member for membership in self.access.members[self.grant.role]}

    def _select(self, table: TableName, columns: list[str]) -> str:
        # Never the whole table, which would show every column that is added later.
        return f"GRANT SELECT ({sql.names(columns)}) ON {sql.name(*table)} TO {self.role}"

    def _may(self, on: Securable, kind: str, column: str | None = None) -> bool:
        return self.by_hand or self.access.can_grant(on, kind, column)

    def _lacks_option(self, privilege: str) -> None:
        remedy = f"GRANT {privilege} TO {self.me} WITH GRANT OPTION"
        self.result.obstacles.append(f"meshgov's account may not pass on this privilege. Its owner must run: {remedy};")

    def _extend(self, wanted: dict[TableName, list[str]], exists: bool) -> None:
        principal, members = self.grant.principal, self._members()
        if others := sorted(members - {principal, self.catalog.me}):
            self.result.remarks.append(f"Somebody also made {listed(others)} a member of {self.grant.role}.")
        account = self.catalog.roles[self.catalog.me]
        if principal not in members and not (self.by_hand or account.superuser or account.creates_roles):
            remedy = f"ALTER ROLE {self.me} CREATEROLE"
            self.result.obstacles.append(f"meshgov's account may not create roles. A superuser must run: {remedy};")
            return
        step = [] if exists else self._create()
        step += self._entry(self.catalog.database, "CONNECT", f"DATABASE {sql.name(self.catalog.database_name)}")
        for schema in dict.fromkeys(schema for schema, _ in wanted):
            step += self._entry(self.catalog.schemas[schema], "USAGE", f"SCHEMA {sql.name(schema)}")
        for table, columns in wanted.items():
            step += self._columns(self.catalog.relations[table], columns)
        if principal not in members:
            step.append(f"GRANT {self.role} TO {sql.name(principal)}")
        if step:
            self.result.steps.append(step)

    def _create(self) -> list[str]:
        comment = sql.text(f"meshgov agreement {self.grant.agreement_id}")
        return [f"CREATE ROLE {self.role} NOLOGIN", f"COMMENT ON ROLE {self.role} IS {comment}"]

    def _entry(self, on: Securable, kind: str, what: str) -> list[str]:
        """The way in to the tables. It is granted unless everyone has it."""
        if on.gives(self.grant.role, kind) or on.gives(PUBLIC, kind):
            return []
        if self._may(on, kind):
            return [f"GRANT {kind} ON {what} TO {self.role}"]
        if not self.access.holds(self.grant.principal, self.access.inherited(self.grant.principal), on, kind):
            self._lacks_option(f"{kind} ON {what}")
        return []

    def _columns(self, relation: Relation, columns: list[str]) -> list[str]:
        held = {privilege.column for privilege in self._held(relation) if privilege.kind == "SELECT"}
        missing = [column for column in columns if column not in held]
        possible = [column for column in missing if self._may(relation, "SELECT", column)]
        if possible != missing:
            self._lacks_option(f"SELECT ON {sql.name(*relation.name)}")
        return [self._select(relation.name, possible)] if possible else []
