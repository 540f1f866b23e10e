"""Adopting a database, reviewing what was inherited, and taking it over."""

import io
import zipfile

import pytest

from agreements.adoption.known import Known
from agreements.adoption.plan import Choices, Survey
from agreements.documents import file_name
from compliance import export
from contracts.formats.loading import load
from meshgov.core.actors import OPERATOR
from meshgov.core.connections.location import parse_url
from tests.support.platforms import govern
from tests.support.servers import PASSWORD

ACLS = """SELECT relacl::text FROM pg_class UNION SELECT attacl::text FROM pg_attribute
UNION SELECT m::text FROM pg_auth_members m ORDER BY 1"""


@pytest.fixture
def mesh(governed, warehouse):
    """Marketing and a login that nobody knows read salaries through a group. Finance reads its orders directly."""
    warehouse.run(
        """CREATE TABLE hr.people (id int PRIMARY KEY, full_name varchar(80) NOT NULL, team text);
        ALTER TABLE hr.salaries ADD person int REFERENCES hr.people;
        COMMENT ON TABLE hr.people IS 'Staff'; COMMENT ON COLUMN hr.people.team IS 'Where they work'""",
        "etl",
    )
    warehouse.run(
        f"""CREATE ROLE analysts; CREATE ROLE bi LOGIN PASSWORD '{PASSWORD}' IN ROLE analysts;
        GRANT analysts TO marketing_ro; GRANT USAGE ON SCHEMA hr, sales TO analysts, finance_ro;
        GRANT SELECT ON hr.salaries TO analysts; GRANT SELECT ON hr.people TO bi;
        GRANT SELECT (amount) ON sales.orders TO finance_ro"""
    )
    governed.connect(owners={"checkout": ["sales"], "finance": ["hr"]})
    return governed


def adopt(mesh, *schemas):
    assert (
        mesh.browser("admin").post("/connections/shop/adopt", {"schemas": schemas or ["hr", "sales"]}).status_code
        == 302
    )
    mesh.work()
    return {a["id"]: a for a in mesh.ok("olga", "GET", "access")}


def decide(mesh, who, decision, *ids):
    results = mesh.ok(who, "POST", "review", {"decision": decision, "accessIds": ids})["results"]
    mesh.work()
    return [result.get("accessId") or result["code"] for result in results]


def listed(mesh, who):
    return [a["id"] for a in mesh.ok(who, "GET", "review")]


def script(mesh):
    return "".join(one["script"] for one in mesh.ok("admin", "GET", "review/grants"))


def planned(url, choices=None, known=None, **options):
    plan = Survey(*parse_url(url)).plan(choices or Choices("shop", "finance"), known or Known(), **options)
    return {file.path: file for file in plan.files}, plan.notes


def test_the_portal_adopts_with_what_it_knows_and_changes_no_grant(mesh, warehouse):
    before = warehouse.run(ACLS)
    assert "Likely personal data: 1 reader" in mesh.browser("admin").get("/connections/shop/adopt").text
    found = adopt(mesh)
    assert {
        id: (a["consumer"]["teamId"], a["provider"]["teamId"], len(a["terms"]["columns"])) for id, a in found.items()
    } == {
        "shop.hr.bi": ("reader-bi", "finance", 5),
        "shop.hr.marketing_ro": ("marketing", "finance", 2),
        "orders.main.finance_ro": ("finance", "checkout", 1),
    }
    mesh.reconcile()
    assert (warehouse.run(ACLS), mesh.ok("olga", "GET", "reports/drift")) == (before, [])
    events = mesh.feed()
    assert (adopt(mesh), mesh.feed()) == (found, events)
    assert "nothing new" in mesh.browser("admin").get("/connections/shop/adopt").text


def test_contracts_keep_keys_comments_and_types_and_mark_personal_data(mesh, warehouse):
    warehouse.run("ALTER TABLE sales.orders ADD seller int REFERENCES hr.people")
    warehouse.run("CREATE VIEW hr.who AS SELECT full_name AS label, team FROM hr.people")
    files, _ = planned(warehouse.url)
    hr, sales = (
        load(files[f"contracts/shop.{name}.odcs.yaml"].text.encode()).usable().contract for name in ("hr", "sales")
    )
    id, name, team = hr.tables[0].properties
    assert (id.primary_key, name.physical_type, name.required, name.level) == (True, "varchar(80)", True, "restricted")
    assert (hr.tables[0].data["description"], team.description, team.level) == ("Staff", "Where they work", "internal")
    assert [column.level for column in hr.tables[2].properties] == ["restricted", "internal"]
    assert "people.id" in str(hr.tables[1].data)
    assert "REFERENCES hr.people(id)" in str(sales.tables[0].custom("foreignKeys"))
    assert [path for path in files if path.startswith("agreements")] == [
        f"agreements/shop.{name}.access.yaml" for name in ("hr.bi", "sales.finance_ro", "hr.marketing_ro")
    ]


def test_awkward_names_are_adopted_and_can_be_granted(mesh, warehouse):
    warehouse.run(
        '''CREATE TABLE hr."Pay.2020, ""old""" ("a.b" int, "A" int, a int, "ü / ß" point, "select" int[]);
        CREATE TABLE hr.nothing (); CREATE VIEW hr.v AS SELECT 1 AS "?column?"; CREATE TABLE hr."People" (x int);
        CREATE TABLE hr.parts (d date) PARTITION BY RANGE (d); CREATE TABLE hr.part1 PARTITION OF hr.parts DEFAULT''',
        "etl",
    )
    warehouse.run('CREATE ROLE "A/b c" LOGIN; CREATE ROLE "a/b.c" LOGIN; GRANT pg_read_all_data TO "A/b c", "a/b.c"')
    odd = [id for id, a in adopt(mesh, "hr").items() if "/" in a["terms"]["principal"]]
    assert len({file_name(id).lower() for id in odd}) == 2
    assert [row for row in mesh.ok("fiona", "GET", "reports/drift") if row["schema"] == "hr"] == []
    (kept,) = decide(mesh, "fiona", "keep", odd[0])
    decide(mesh, "olga", "keep", kept)
    assert mesh.status(kept) == "provisioned"


def test_a_constraint_that_no_contract_can_hold_is_named_and_stops_nothing(mesh, warehouse):
    warehouse.run(
        """ALTER TABLE hr.people ADD boss int, ADD FOREIGN KEY (boss) REFERENCES hr.people ON DELETE SET NULL (boss),
          ADD grade int CHECK (grade > 5 AND grade < 2);
        CREATE TABLE hr.emptied (a int); ALTER TABLE hr.emptied DROP a"""
    )
    files, notes = planned(warehouse.url)
    people, salaries = load(files["contracts/shop.hr.odcs.yaml"].text.encode()).usable().contract.tables
    assert (people.properties[0].primary_key, "people.id" in str(salaries.data)) == (True, True)
    assert [note.partition(": ")[2][:14] for note in notes] == ["CHECK (((grade"]
    assert "people.id" in str(people.properties[-2].data)
    assert "shop.hr.bi" in adopt(mesh, "hr")


def test_a_login_that_no_agreement_can_name_is_left_out_and_named(mesh, warehouse):
    warehouse.run('CREATE ROLE "bi " LOGIN IN ROLE analysts; CREATE ROLE "bi*" LOGIN IN ROLE analysts')
    files, notes = planned(warehouse.url)
    assert notes == [f'No agreement can name the login "{name}". It shows as drift.' for name in ("bi ", "bi*")]
    assert sum(path.startswith("agreements") for path in files) == 3


def test_a_folder_that_describes_another_database_is_pointed_out(mesh, warehouse):
    text = planned(warehouse.url)[0]["contracts/shop.hr.odcs.yaml"].text
    other = load(text.replace("127.0.0.1", "staging").encode()).contract
    _, (note,) = planned(warehouse.url, Choices("shop", "finance", ["hr"]), edited=lambda _: other)
    assert "shop.hr in this folder names another database" in note


def test_agreements_name_only_what_an_edited_contract_still_has(mesh, warehouse):
    files, _ = planned(warehouse.url)
    document = files["contracts/shop.hr.odcs.yaml"].document
    edited = load(
        str(files["contracts/shop.hr.odcs.yaml"].text).replace("name: team\n", "name: unit\n").encode()
    ).contract
    choices = Choices("shop", "finance", ["hr"], {"b*": "analytics"}, ["marketing_*"])
    files, _ = planned(warehouse.url, choices, edited=lambda path: edited if document["id"] in path else None)
    (agreement,) = (file.document for path, file in files.items() if path.startswith("agreements"))
    assert (agreement["consumer"], "people.team" in agreement["terms"]["columns"]) == ({"teamId": "analytics"}, False)


def test_a_schema_past_a_contracts_limit_is_split(mesh, warehouse, monkeypatch):
    monkeypatch.setattr("agreements.adoption.plan.MAX_COLUMNS", 4)
    assert {"shop.hr.bi", "shop.hr.2.bi", "shop.hr.2.marketing_ro"} <= adopt(mesh).keys()


def test_the_files_can_be_downloaded_and_an_unassigned_schema_is_left_out(mesh):
    answer = mesh.browser("admin").post("/connections/shop/adopt", {"schemas": ["hr"], "download": 1})
    assert "shop/contracts/shop.hr.odcs.yaml" in zipfile.ZipFile(io.BytesIO(answer.content)).namelist()
    mesh.connect()
    assert adopt(mesh, "hr") == {}
    assert "assigns 2 tables in hr to no team" in mesh.browser("admin").get("/connections/shop/adopt").text


def test_mysql_is_adopted_too(empty, mysql):
    mesh = govern(empty, mysql)
    mysql.run(
        r"""CREATE TABLE shop.users (id int unsigned PRIMARY KEY, email varchar(80) UNIQUE COMMENT 'It''s \\ theirs',
          state enum('a','b')) COMMENT 'People';
        CREATE TABLE shop.carts (user int unsigned, FOREIGN KEY (user) REFERENCES shop.users (id));
        GRANT SELECT (email) ON shop.users TO finance_ro"""
    )
    assert adopt(mesh, "shop")["shop.finance_ro"]["classifications"] == {"users.email": "restricted"}
    carts, users = mesh.ok("olga", "GET", "datacontracts/shop")["schema"]
    id, email, state = users["properties"]
    assert (id["primaryKey"], email["unique"], email["description"]) == (True, True, r"It's \ theirs")
    assert ("users.id" in str(carts), "'b'" in str(state), users["description"]) == (True, True, "People")


def test_each_owner_reviews_their_own_and_one_refusal_stops_no_other(mesh):
    adopt(mesh)
    mesh.granted("yearly")
    assert (listed(mesh, "paula"), listed(mesh, "max"), listed(mesh, "olga")) == (["orders.main.finance_ro"], [], [])
    mesh.work(days=366)
    assert listed(mesh, "tomas") == ["orders.main.finance_ro", "yearly"]
    refused, unknown, confirmed = decide(mesh, "paula", "keep", "shop.hr.bi", "nope", "yearly")
    assert (refused, unknown, confirmed) == ("not-allowed", "unknown-agreement", "yearly")
    assert listed(mesh, "paula") == ["orders.main.finance_ro"]
    mesh.ask("asked")
    assert decide(mesh, "paula", "keep", "asked") == ["wrong-state"]


def test_a_shared_grant_is_not_to_be_revoked_until_all_who_use_it_are_decided(mesh, warehouse):
    adopt(mesh)
    (kept,) = decide(mesh, "fiona", "keep", "shop.hr.marketing_ro")
    (old,) = mesh.get(kept)["oldGrants"]
    assert old["revoke"] == ['REVOKE SELECT ON "hr"."salaries" FROM "analysts"']
    assert old["cautions"] == ["bi would lose hr.salaries.amount and hr.salaries.person."]
    before = warehouse.run(ACLS)
    warehouse.run(script(mesh))
    assert warehouse.run(ACLS) == before
    assert "Not yet: bi would lose" in mesh.browser("fiona").get(f"/agreements/{kept}").text

    decide(mesh, "fiona", "remove", "shop.hr.bi")
    assert mesh.status("shop.hr.bi") == "deprovisioning-failed"
    warehouse.run(script(mesh))
    mesh.reconcile()
    salaries = {user: warehouse.readable(user, ("hr", "salaries"), ["amount"]) for user in ("marketing_ro", "bi")}
    assert (salaries, mesh.status("shop.hr.bi"), script(mesh)) == (
        {"marketing_ro": ["amount"], "bi": []},
        "deprovisioned",
        "",
    )


def test_our_own_account_holds_back_no_revoke_from_public(mesh, warehouse):
    warehouse.run("GRANT SELECT (order_id) ON sales.orders TO PUBLIC")
    decide(mesh, "paula", "keep", *(id for id in adopt(mesh, "sales")))
    warehouse.run(script(mesh))
    mesh.reconcile()
    assert (script(mesh), warehouse.readable("bi")) == ("", ["order_id"])


@pytest.mark.parametrize(("id", "who"), [("shop.hr.marketing_ro", "fiona"), ("orders.main.finance_ro", "paula")])
def test_a_revoke_waits_for_jobs_that_must_set_another_role(mesh, warehouse, id, who):
    warehouse.run("REVOKE analysts FROM bi, marketing_ro; ALTER ROLE finance_ro NOINHERIT")
    warehouse.run("ALTER ROLE marketing_ro NOINHERIT; GRANT analysts TO marketing_ro")
    adopt(mesh)
    (kept,) = decide(mesh, who, "keep", id)
    (old,) = mesh.get(kept)["oldGrants"]
    (role,) = warehouse.our_roles()
    assert old["cautions"] == [
        f"{id.rpartition('.')[2]} keeps its access, but its jobs must first say SET ROLE {role}."
    ]


def test_partitions_go_with_their_table(mesh, warehouse):
    warehouse.run(
        """CREATE TABLE hr.hours (day date, worked int) PARTITION BY RANGE (day);
        CREATE TABLE hr.hours_old PARTITION OF hr.hours DEFAULT PARTITION BY RANGE (worked);
        CREATE TABLE hr.hours_rest PARTITION OF hr.hours_old DEFAULT""",
        "etl",
    )
    warehouse.run("GRANT SELECT ON ALL TABLES IN SCHEMA hr TO finance_ro; GRANT SELECT ON hr.hours_rest TO bi")
    assert [note.partition(",")[0] for note in planned(warehouse.url)[1]] == ["bi reads only partitions of hr.hours"]
    adopt(mesh)
    mesh.reconcile()
    (row,) = mesh.ok("olga", "GET", "reports/drift")
    assert (row["principal"], row["via"]) == ("bi", "a direct grant; a partition of hr.hours")
    candidate = mesh.ok("fiona", "GET", "datacontracts/shop.hr") | {"version": "2.0.0"}
    candidate["schema"][0]["properties"].pop()
    (warned,) = mesh.ok("fiona", "POST", "datacontracts/shop.hr/impact", candidate)["unmanaged"]
    assert (warned["principal"], warned["reliesOn"]) == ("bi", ["hours.worked"])

    decide(mesh, "fiona", "remove", "shop.hr.finance_ro")
    warehouse.run(script(mesh))
    mesh.reconcile()
    left = warehouse.readable("finance_ro", ("hr", "hours_rest"), ["day"])
    assert (mesh.status("shop.hr.finance_ro"), left) == ("deprovisioned", [])


def test_restricted_columns_wait_for_compliance_who_decides_in_bulk(mesh):
    adopt(mesh)
    (kept,) = decide(mesh, "fiona", "keep", "shop.hr.bi")
    assert (listed(mesh, "olga"), "shop.hr.bi" in listed(mesh, "fiona"), mesh.get("shop.hr.bi")["info"]["active"]) == (
        [kept],
        False,
        True,
    )
    decide(mesh, "olga", "remove", kept)
    assert (mesh.get("shop.hr.bi")["state"], mesh.get(kept)["state"]) == ("terminated", "rejected")
    assert "shop.hr.bi" in [id for id, a in adopt(mesh).items() if a["state"] == "terminated"]


def test_a_take_over_that_waits_is_not_exported_as_a_second_request(mesh):
    inherited = adopt(mesh)
    decide(mesh, "fiona", "keep", "shop.hr.bi")
    assert {file.id for file in export.snapshot(OPERATOR).files if file.collection == "access"} == inherited.keys()


def test_no_revoke_is_shown_while_our_own_grant_is_not_proved(mesh, warehouse):
    adopt(mesh)
    warehouse.run("REVOKE SELECT ON sales.orders FROM steward")
    (kept,) = decide(mesh, "paula", "keep", "orders.main.finance_ro")
    assert (mesh.status(kept), mesh.get(kept)["oldGrants"], script(mesh)) == ("provisioning-failed", [], "")
    assert warehouse.readable("finance_ro") == ["amount"]


def test_a_revoke_is_run_as_its_grantor_and_warns_of_a_view_that_rests_on_it(mesh, warehouse):
    warehouse.run(
        """CREATE ROLE lead; GRANT USAGE ON SCHEMA sales TO lead;
        GRANT SELECT ON sales.orders TO lead WITH GRANT OPTION;
        SET ROLE lead; GRANT SELECT ON sales.orders TO finance_ro; RESET ROLE;
        CREATE VIEW public.mine AS SELECT margin FROM sales.orders; ALTER VIEW public.mine OWNER TO finance_ro"""
    )
    mesh.ok("admin", "PUT", "access/old", mesh.body("amount", "finance") | {"inherited": True})
    (kept,) = decide(mesh, "paula", "keep", "old")
    passed_on = mesh.get(kept)["oldGrants"][1]
    assert passed_on["cautions"][-1] == "The view public.mine reads it as finance_ro, and would stop working."
    warehouse.run(";".join(passed_on["revoke"]))
    assert warehouse.readable("finance_ro") == ["amount"]
    warehouse.run(";".join(passed_on["undo"]))
    assert "margin" in warehouse.readable("finance_ro")


def test_removing_in_the_portal_asks_first(mesh):
    adopt(mesh)
    fiona, chosen = mesh.browser("fiona"), {"ids": ["shop.hr.bi", "shop.hr.marketing_ro"], "decision": "notice"}
    assert "2 agreements to keep or remove" in fiona.get("/inbox").text
    assert "Give notice on 2 agreements?" in fiona.post("/review", chosen).text
    assert mesh.get("shop.hr.bi")["state"] == "approved"
    assert "Gave notice on 2 agreements" in fiona.post("/review", chosen | {"reason": ""}, follow=True).text
    assert mesh.get("shop.hr.bi")["state"] == "terminating"
