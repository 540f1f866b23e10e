"""The example that serves Snowflake, BigQuery and Databricks. Its views are parsed, and run on DuckDB."""

import re

import duckdb
import httpx
import sqlglot

from examples.connectors import views

SERVERS = {
    "snowflake": {"account": "acme", "database": "shop", "schema": "sales"},
    "bigquery": {"project": "shop", "dataset": "sales"},
    "databricks": {"catalog": "shop", "schema": "sales"},
}


def test_views_follow_the_agreements_on_each_platform(embedded):
    mesh = embedded
    api = httpx.Client(base_url=f"{mesh.url}/api/", headers={"x-api-key": mesh.keys["robot"]}, trust_env=False)
    for platform, place in SERVERS.items():
        database, grants = duckdb.connect(), []
        database.execute("ATTACH ':memory:' AS shop; CREATE SCHEMA shop.sales; CREATE SCHEMA shop.agreed")
        database.execute("CREATE TABLE shop.sales.orders (order_id text, amount int, margin int)")

        def run(statement, platform=platform, database=database, grants=grants):
            if statement.startswith("GRANT"):
                grants.append(statement)
            else:
                parsed = sqlglot.parse_one(statement, platform)
                parsed.set("properties", None)
                database.execute(parsed.sql("duckdb"))

        def shown(platform=platform, database=database, run=run):
            views.follow(api, platform, run)
            query = "SELECT column_name FROM duckdb_columns WHERE schema_name = 'agreed' ORDER BY 1"
            return [name for (name,) in database.execute(query).fetchall()]

        def agree(id, columns, platform=platform, **terms):
            port = {"provider": {"dataProductId": platform, "outputPortId": "main"}}
            mesh.ok("carl", "PUT", f"access/{platform}{id}", mesh.body(columns, **terms) | port)
            mesh.do("paula", "approve", f"{platform}{id}")

        mesh.publish(id=platform, servers=[{"server": "prod", "type": platform} | place])
        mesh.ok("paula", "PUT", f"dataproducts/{platform}", mesh.product(contract=platform))
        agree(1, "amount order_id")
        agree(2, "amount margin")
        agree(3, "amount", principal='x"; DROP TABLE t; --')
        assert shown() == shown() == ["amount", "margin", "order_id"]
        assert (len(grants), [mesh.status(f"{platform}{n}") for n in (2, 3)]) == (
            2,
            ["provisioned", "provisioning-failed"],
        )
        for id, left in ((1, ["amount", "margin"]), (2, [])):
            mesh.do("paula", "revoke", f"{platform}{id}")
            assert (shown(), mesh.status(f"{platform}{id}")) == (left, "deprovisioned")


class Snowflake:
    """Knows only which views and roles there are."""

    def __init__(self, mesh):
        self.mesh, self.views, self.roles = mesh, set(), {"marketing_ro"}
        self.api = httpx.Client(base_url=f"{mesh.url}/api/", headers={"x-api-key": mesh.keys["robot"]}, trust_env=False)
        self.publish("1.0.0", "orders", "refunds")
        mesh.ok("paula", "PUT", "dataproducts/snow", mesh.product(contract="snow"))

    def publish(self, version, *tables, **query):
        server = {"server": "prod", "type": "snowflake"} | SERVERS["snowflake"]
        schema = [{"name": table, "properties": [{"name": "total"}]} for table in tables]
        contract = self.mesh.contract(version, id="snow", servers=[server], schema=schema)
        self.mesh.ok("paula", "PUT", "datacontracts/snow", contract, **query)

    def agree(self, id, principal):
        port = {"provider": {"dataProductId": "snow", "outputPortId": "main"}}
        self.mesh.ok("carl", "PUT", f"access/{id}", self.mesh.body(None, principal=principal) | port)
        self.mesh.do("paula", "approve", id)

    def run(self, statement):
        view = re.search(r'"agreed"\."(\w+)"', statement)[1]
        if statement.startswith("GRANT") and statement.split('"')[-2] not in self.roles:
            raise RuntimeError("The role does not exist.")
        (self.views.discard if statement.startswith("DROP") else self.views.add)(view)

    def tables(self):
        views.follow(self.api, "snowflake", self.run)
        return sorted(view.rpartition("_")[0] for view in self.views)


def test_a_table_that_leaves_the_contract_loses_its_view(embedded):
    snowflake = Snowflake(embedded)
    snowflake.agree("a1", "marketing_ro")
    assert snowflake.tables() == ["orders", "refunds"]
    snowflake.publish("2.0.0", "orders", emergency="Now")
    assert snowflake.tables() == ["orders"]


def test_what_the_platform_refuses_holds_up_no_removal_and_is_tried_again(embedded):
    mesh, snowflake = embedded, Snowflake(embedded)
    snowflake.agree("a1", "marketing_ro")
    snowflake.agree("a2", "marketing_new")
    mesh.do("paula", "revoke", "a1")
    assert snowflake.tables() == ["orders", "refunds"]
    assert (mesh.status("a1"), mesh.status("a2")) == ("deprovisioned", "provisioning-failed")
    snowflake.roles.add("marketing_new")
    snowflake.tables()
    assert mesh.status("a2") == "provisioned"
