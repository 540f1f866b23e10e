"""A database's roles and privileges, read from its catalog in a fixed number of queries. It reads no row of data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from psycopg import Connection

from agreements.provisioning.platform import TableName

# No role can have this name, which is how PostgreSQL keeps it for everyone.
PUBLIC = "public"


class Role(NamedTuple):
    superuser: bool
    login: bool
    creates_roles: bool


class Membership(NamedTuple):
    role: str
    member: str
    inherits: bool
    can_set: bool


class Privilege(NamedTuple):
    grantee: str
    grantor: str
    kind: str
    grantable: bool
    column: str | None = None


@dataclass
class Securable:
    owner: str
    # An owner can revoke its own right to read or enter, and can grant it again.
    open_to_owner: bool = True
    # Both by grantee and by what they give, since a busy table has thousands.
    by_grantee: dict[str, list[Privilege]] = field(default_factory=dict)
    _by_target: dict[tuple[str, str | None], list[Privilege]] = field(default_factory=dict)

    def add(self, privilege: Privilege) -> None:
        self.by_grantee.setdefault(privilege.grantee, []).append(privilege)
        self._by_target.setdefault((privilege.kind, privilege.column), []).append(privilege)

    def giving(self, kind: str, column: str | None = None) -> Iterator[Privilege]:
        """The privileges that give this, on the whole or on the column."""
        for target in dict.fromkeys((None, column)):
            yield from self._by_target.get((kind, target), ())

    def gives(self, grantee: str, kind: str) -> bool:
        return any(privilege.kind == kind for privilege in self.by_grantee.get(grantee, ()))


@dataclass
class Relation(Securable):
    name: TableName = ("", "")
    columns: tuple[str, ...] = ()
    is_view: bool = False
    is_partition: bool = False
    runs_as_reader: bool = False
    # The views on this relation, and the relations under this view, each with the columns that the view uses.
    views: dict[TableName, set[str]] = field(default_factory=dict)
    sources: dict[TableName, set[str]] = field(default_factory=dict)
    parents: list[TableName] = field(default_factory=list)
    children: list[TableName] = field(default_factory=list)


@dataclass
class Catalog:
    me: str
    version: str
    database_name: str
    database: Securable
    roles: dict[str, Role]
    memberships: list[Membership]
    schemas: dict[str, Securable]
    relations: dict[TableName, Relation]
    signed_in: set[str]
    # Who gets SELECT with grant option on new tables: the owner, the schema (empty for all), and the grantee.
    default_options: set[tuple[str, str, str]]


_ROLES = "SELECT oid, rolname, rolsuper, rolcanlogin, rolcreaterole FROM pg_roles"
# Before version 16, a membership has no options of its own: the member's INHERIT decides.
_MEMBERSHIPS = """
SELECT m.roleid, m.member, coalesce((to_jsonb(m) ->> 'inherit_option')::bool, r.rolinherit),
       coalesce((to_jsonb(m) ->> 'set_option')::bool, true)
FROM pg_auth_members m JOIN pg_roles r ON r.oid = m.member
"""
_OPEN = "coalesce(aclcontains({0}, makeaclitem({1}, {1}, '{2}', false)), true)"
_DATABASE = f"""
SELECT current_user, current_setting('server_version'), oid, datname, datdba,
       {_OPEN.format("datacl", "datdba", "CONNECT")}
FROM pg_database WHERE datname = current_database()
"""
_SIGNED_IN = "SELECT DISTINCT usename FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL"
_SCHEMAS = f"""
SELECT oid, nspname, nspowner, {_OPEN.format("nspacl", "nspowner", "USAGE")}
FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
"""
_RELATIONS = f"""
SELECT c.oid, c.relnamespace, c.relname, c.relowner, {_OPEN.format("relacl", "relowner", "SELECT")}, c.relkind = 'v',
       c.relispartition,
       EXISTS (SELECT FROM pg_options_to_table(c.reloptions)
               WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END),
       array(SELECT attname::text FROM pg_attribute
             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM pg_class c WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relnamespace IN (SELECT oid FROM ({_SCHEMAS}) s)
"""
# Not information_schema, which hides the grants of other roles.
_PRIVILEGES = """
SELECT 'database', d.oid, NULL::name, a.* FROM pg_database d, aclexplode(coalesce(datacl, acldefault('d', datdba))) a
WHERE datname = current_database()
UNION ALL SELECT 'schema', n.oid, NULL, a.* FROM pg_namespace n, aclexplode(nspacl) a
UNION ALL SELECT 'relation', c.oid, NULL, a.* FROM pg_class c, aclexplode(relacl) a
WHERE c.oid >= 16384 AND (a.grantee <> relowner OR a.grantor <> relowner)
UNION ALL SELECT 'relation', attrelid, attname, a.* FROM pg_attribute, aclexplode(attacl) a
WHERE attacl IS NOT NULL AND attrelid >= 16384 AND NOT attisdropped
"""
_DEFAULTS = """
SELECT defaclrole, coalesce(n.nspname::text, ''), a.grantee
FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace, aclexplode(defaclacl) a
WHERE defaclobjtype = 'r' AND a.privilege_type = 'SELECT' AND a.is_grantable
"""
# A reference to a whole row leaves no dependency on its columns, but shows in the view's rule as column 0.
_VIEWS = """
SELECT v.oid, d.refobjid, array_agg(a.attname::text), bool_or(r.ev_action::text LIKE '%:varattno 0 %')
FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
WHERE r.ev_type = '1' AND v.oid >= 16384 AND d.refobjid <> v.oid
GROUP BY 1, 2
"""
_INHERITANCE = "SELECT inhrelid, inhparent FROM pg_inherits"


def fingerprint(connection: Connection[Any]) -> str:
    """A digest of the very rows that `read` fetches, made where they are."""
    queries = (_ROLES, _MEMBERSHIPS, _DATABASE, _SCHEMAS, _RELATIONS, _PRIVILEGES, _DEFAULTS, _VIEWS, _INHERITANCE)
    digests = (f"(SELECT sha256(textsend(string_agg(q::text, ''))) FROM ({query}) q)" for query in queries)
    return str(connection.execute(f"SELECT {', '.join(digests)}".encode()).fetchone())


def read(connection: Connection[Any]) -> Catalog:
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        role_rows = connection.execute(_ROLES).fetchall()
        names: defaultdict[int, str] = defaultdict(str, {0: PUBLIC} | {row[0]: row[1] for row in role_rows})
        memberships = [Membership(names[r], names[m], *rest) for r, m, *rest in connection.execute(_MEMBERSHIPS)]
        ((me, version, database_oid, database_name, owner, is_open),) = connection.execute(_DATABASE)
        database = Securable(names[owner], is_open)
        schemas = {
            oid: (name, Securable(names[owner], is_open)) for oid, name, owner, is_open in connection.execute(_SCHEMAS)
        }
        rows = connection.execute(_RELATIONS, binary=True)
        relations = {
            oid: Relation(names[owner], is_open, {}, {}, (schemas[schema][0], name), tuple(columns), *traits)
            for oid, schema, name, owner, is_open, *traits, columns in rows
        }
        holders: dict[tuple[str, int], Securable] = {("database", database_oid): database}
        holders |= {("schema", oid): schema for oid, (_, schema) in schemas.items()}
        holders |= {("relation", oid): relation for oid, relation in relations.items()}
        for kind, oid, column, grantor, grantee, privilege, grantable in connection.execute(_PRIVILEGES).fetchall():
            if holder := holders.get((kind, oid)):
                holder.add(Privilege(names[grantee], names[grantor], privilege, grantable, column))
        _link(connection, relations)
        signed_in = {name for (name,) in connection.execute(_SIGNED_IN)}
        defaults = {(names[owner], schema, names[grantee]) for owner, schema, grantee in connection.execute(_DEFAULTS)}
    return Catalog(
        me=me,
        version=version.split()[0],
        database_name=database_name,
        database=database,
        roles={name: Role(*flags) for _, name, *flags in role_rows},
        memberships=[*memberships, Membership("pg_database_owner", database.owner, True, True)],
        schemas=dict(schemas.values()),
        relations={relation.name: relation for relation in relations.values()},
        signed_in=signed_in,
        default_options=defaults,
    )


def _link(connection: Connection[Any], relations: dict[int, Relation]) -> None:
    for view, source, columns, whole_row in connection.execute(_VIEWS):
        if view in relations and source in relations:
            used = set(relations[source].columns if whole_row else filter(None, columns))
            relations[source].views[relations[view].name] = relations[view].sources[relations[source].name] = used
    for child, parent in connection.execute(_INHERITANCE):
        if child in relations and parent in relations:
            relations[child].parents.append(relations[parent].name)
            relations[parent].children.append(relations[child].name)
