"""`audit` against a real PostgreSQL."""

import contextlib
import csv
import io
import json
import random
import subprocess
import sys

import psycopg
import pytest

from agreements.provisioning import audit
from agreements.provisioning.postgres import platform
from contracts.spec.personal import looks_personal
from meshgov.core.connections.location import parse_url
from meshgov.core.errors import MeshError
from tests.support.servers import PASSWORD
from tests.support.stack import MESHGOV, clean_environment

NAMES = ("a", "b", "c")


def rows(warehouse, *schemas, user="finance_ro"):
    """Through an account with no right but to sign in."""
    found = audit.audit(*parse_url(warehouse.url.replace("steward", user)), schemas)
    return {(reader.principal, reader.label): reader for reader in found.readers}


def cli(*arguments, exits=0, **environment):
    done = subprocess.run(
        [MESHGOV, "audit", *map(str, arguments)], capture_output=True, text=True, env=clean_environment() | environment
    )
    assert (done.returncode, PASSWORD in done.stdout + done.stderr) == (exits, False), done.stderr
    return done


def random_world(rng, version):
    """Roles, memberships, tables, views on views, and grants. A statement that PostgreSQL refuses is skipped."""
    logins, groups = [f"u{n}" for n in range(5)], [f"g{n}" for n in range(5)]
    roles, schemas, relations = logins + groups, ["s0", "s1"], []
    for role in roles:
        traits = ["LOGIN" * (role in logins), "NOINHERIT" * (rng.random() < 0.3), "SUPERUSER" * (rng.random() < 0.04)]
        yield f"CREATE ROLE {role} {' '.join(traits)} PASSWORD '{PASSWORD}'"
    for _ in range(9):
        options = f" WITH INHERIT {rng.random() < 0.6}, SET {rng.random() < 0.6}" * (version >= 16)
        yield f"GRANT {rng.choice([*groups, *groups, *logins, 'pg_read_all_data'])} TO {rng.choice(roles)}{options}"
    yield from (f"CREATE SCHEMA {schema} AUTHORIZATION {rng.choice(roles)}" for schema in schemas)
    for number in range(8):
        name = f"{rng.choice(schemas)}.r{number}"
        if number < 3:
            yield f"CREATE TABLE {name} (a int, b int, c int)"
        else:
            picked = [rng.choice(["1", "count(*)"])] * 3 if rng.random() < 0.2 else rng.choices(NAMES, k=3)
            kind = rng.choice(["VIEW {}", "VIEW {}", "VIEW {} WITH (security_invoker)", "MATERIALIZED VIEW {}"])
            columns = ", ".join(f"{source} AS {column}" for source, column in zip(picked, NAMES, strict=True))
            yield f"CREATE {kind.format(name)} AS SELECT {columns} FROM {rng.choice(relations)}"
        yield f"ALTER TABLE {name} OWNER TO {rng.choice(roles)}"
        relations.append(name)
    anyone = [*roles, "PUBLIC"]
    yield from (f"GRANT USAGE ON SCHEMA {rng.choice(schemas)} TO {rng.choice(anyone)}" for _ in range(7))
    for _ in range(30):
        what = rng.choice(
            ["SELECT", "SELECT", "INSERT", f"SELECT ({rng.choice(NAMES)})", "SELECT (a, c)", "UPDATE (b)"]
        )
        grantor = f"SET LOCAL ROLE {rng.choice(roles)};" * (rng.random() < 0.2)
        option = " WITH GRANT OPTION" * (rng.random() < 0.2)
        yield f"{grantor} GRANT {what} ON {rng.choice(relations)} TO {rng.choice(anyone)}{option}"
    yield from (f"REVOKE SELECT ON {rng.choice(relations)} FROM {rng.choice(anyone)}" for _ in range(8))
    yield f"REVOKE USAGE ON SCHEMA {rng.choice(schemas)} FROM {rng.choice(roles)}"
    if rng.random() < 0.3:
        yield "REVOKE CONNECT ON DATABASE shop FROM PUBLIC"
        yield f"GRANT CONNECT ON DATABASE shop TO finance_ro, {', '.join(rng.sample(roles, 4))}"


def tried(warehouse, login, roles, relations):
    """Every SELECT, as the login and as each role that it can assume."""
    found = set()
    with contextlib.suppress(psycopg.OperationalError), warehouse.connect(login) as session:
        for role in roles:
            with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
                session.execute(f"SET ROLE {role}")
                for relation, column in ((r, c) for r in relations for c in NAMES):
                    with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
                        session.execute(f"SELECT {column} FROM {relation}", prepare=False)
                        found.add((login, relation, column))
    return found


@pytest.mark.parametrize("seed", range(25))
def test_the_audit_agrees_with_really_trying_each_select(warehouse, seed):
    with warehouse.connect() as server:
        for statement in random_world(random.Random(seed), server.info.server_version // 10_000):
            with contextlib.suppress(psycopg.Error):
                server.execute(statement)
    roles = [name for (name,) in warehouse.run("SELECT rolname FROM pg_roles WHERE rolname ~ '^[ug][0-9]|all_data'")]
    relations = [r for (r,) in warehouse.run("SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^r[0-9]$'")]
    real = {cell for n in range(5) for cell in tried(warehouse, f"u{n}", roles, relations)}
    said = rows(warehouse, *{relation.partition(".")[0] for relation in relations})
    assert {(*key, column) for key, reader in said.items() if key[0][0] == "u" for column in reader.columns} == real


def test_each_path_is_said_in_words(warehouse):
    warehouse.run(
        """CREATE ROLE staff; CREATE ROLE analysts IN ROLE staff; GRANT analysts TO marketing_ro;
        CREATE ROLE shy LOGIN NOINHERIT IN ROLE staff; CREATE ROLE dbt LOGIN IN ROLE etl;
        GRANT pg_read_all_data TO carl;
        GRANT USAGE ON SCHEMA sales, public TO PUBLIC; GRANT SELECT (email) ON sales.orders TO staff;
        GRANT SELECT (order_id) ON sales.orders TO PUBLIC; GRANT SELECT (amount) ON sales.orders TO marketing_ro;
        CREATE VIEW public.contacts AS SELECT email AS reach FROM sales.orders;
        GRANT SELECT ON contacts TO finance_ro"""
    )
    found = rows(warehouse)
    assert {
        login: found[login, "sales.orders"].via for login in ("marketing_ro", "shy", "dbt", "carl", "postgres")
    } == {
        "marketing_ro": "a direct grant (amount); the roles analysts > staff (email); PUBLIC (order_id)",
        "shy": "PUBLIC (order_id); the role staff, after SET ROLE (email)",
        "dbt": "ownership, through the role etl; PUBLIC (order_id)",
        "carl": "the role pg_read_all_data; PUBLIC (order_id)",
        "postgres": "being a superuser",
    }
    view = found["finance_ro", "public.contacts"].dump()
    assert (view["via"], view["behind"]) == ("a direct grant; a view of sales.orders", ["sales.orders.email"])
    order = list(found)
    assert order.index(("finance_ro", "public.contacts")) < order.index(("finance_ro", "sales.orders"))
    assert "public.contacts" in cli(warehouse.url, "--schema", "sales").stdout.splitlines()[-1]


def test_names_stay_text_in_every_format(warehouse, tmp_path):
    name = '=1+1<script>alert("x")</script>\x1b[2J'
    warehouse.run(psycopg.sql.SQL("ALTER TABLE sales.orders RENAME TO {}").format(psycopg.sql.Identifier(name)))
    assert name in {row["table"] for row in json.loads(cli(warehouse.url, "--format", "json").stdout)["readers"]}
    assert f"'{name}" in {
        row["table"] for row in csv.DictReader(io.StringIO(cli(warehouse.url, "--format", "csv").stdout))
    }
    assert "\x1b" not in cli(warehouse.url).stdout
    cli(warehouse.url, "--format", "html", "-o", tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text()
    assert ("<script>alert" in page, "&lt;script&gt;" in page, "http" in page.replace("http-equiv", "")) == (
        False,
        True,
        False,
    )
    assert "File exists" in cli(warehouse.url, "-o", tmp_path / "audit.html", exits=2).stderr


def test_it_loads_no_django_and_takes_the_password_from_the_environment(warehouse):
    script = "import sys, atexit; atexit.register(lambda: print('django' in sys.modules)); import meshgov.__main__"
    command = [sys.executable, "-c", script, "audit", warehouse.url.replace(f":{PASSWORD}", ""), "--format", "json"]
    output = subprocess.check_output(command, env=clean_environment() | {"MESHGOV_PASSWORD": PASSWORD}, text=True)
    assert ('"steward"' in output, output.split()[-1]) == (True, "False")


@pytest.mark.parametrize(
    ("statement", "change", "code", "words"),
    [
        ("", (PASSWORD, "wr0ng-one"), "wrong-password", "Check the user and the password"),
        ("", ("/shop", "/shpo"), "platform-unreachable", 'database "shpo" does not exist'),
        ("", (PASSWORD, "wr0ng/one"), "invalid-url", "percent-encoded"),
        ("REVOKE CONNECT ON DATABASE shop FROM PUBLIC", ("", ""), "missing-right", 'GRANT CONNECT ON DATABASE "shop"'),
        ("REVOKE SELECT ON pg_rewrite FROM PUBLIC", ("", ""), "missing-right", "GRANT SELECT ON pg_rewrite"),
    ],
)
def test_a_failure_says_which_it_is_and_what_to_do(warehouse, statement, change, code, words):
    warehouse.run(statement or "SELECT")
    with pytest.raises(MeshError) as refusal:
        audit.audit(*parse_url(warehouse.url.replace(*change)), [])
    assert (refusal.value.code, words in refusal.value.detail, "wr0ng" in refusal.value.detail) == (code, True, False)


def test_a_lost_connection_and_a_misspelt_schema_are_named(warehouse):
    def cut_off():
        with platform.connect(*parse_url(warehouse.url), read_only=True) as session:
            warehouse.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'steward'")
            session.observe()

    with pytest.raises(MeshError, match="connection was lost"):
        cut_off()
    assert "Did you mean sales?" in cli(warehouse.url, "--schema", "sale", exits=2).stderr


def test_personal_data_is_guessed_from_names():
    likely = "email EMAIL_ADDRESS contactEmail e_mail phone_number first_name LastName customer_name dob date_of_birth"
    likely += " ssn iban ip_address street_1 zip_code billing_address salary Straße user_emails passport_no tax_id"
    unlikely = "amount product_name name order_id address_id email_verified is_email_sent email_sent_at page_count"
    unlikely += " description shipping_cost hostname file_name message usage zipped_size tip recipe"
    assert [name for name in likely.split() if not looks_personal(name)] == []
    assert [name for name in unlikely.split() if looks_personal(name, "orders")] == []
    assert looks_personal("name", "dim_customers")
