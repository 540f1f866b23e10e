"""What of a grant a database cannot hold, since its principal, a table or a column is not there."""

from agreements.provisioning.platform import Grant, Observation, Plan, TableName, by_table, label
from meshgov.core.words import did_you_mean, listed


def existing(seen: Observation, grant: Grant, plan: Plan) -> dict[TableName, list[str]]:
    """The columns that exist, in their table's order. One that does not is an obstacle, and holds up no other."""
    if grant.cells and grant.principal not in seen.roles():
        hint = did_you_mean(grant.principal, seen.logins())
        plan.obstacles.append(
            f"The role {grant.principal} does not exist. A database administrator must create it.{hint}"
        )
        return {}
    found = {}
    for table, asked in sorted(by_table(grant.cells).items()):
        if (columns := seen.tables.get(table)) is None:
            hint = did_you_mean(table[1], (name for schema, name in seen.tables if schema == table[0]))
            plan.obstacles.append(f"The table {label(table)} does not exist.{hint}")
            continue
        wanted = set(asked)
        if absent := sorted(wanted.difference(columns)):
            hint = did_you_mean(absent[0], columns)
            plan.obstacles.append(f"The table {label(table)} has no column {listed(absent)}.{hint}")
        if present := [column for column in columns if column in wanted]:
            found[table] = present
    return found
