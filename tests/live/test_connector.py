"""The example that serves Snowflake, BigQuery and Databricks. Its views are parsed, and run on DuckDB."""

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
