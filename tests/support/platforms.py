"""A governed platform of each kind, behind the few things that the shared tests ask of one."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import boto3
import pymysql
from botocore.exceptions import ClientError

from meshgov.demo.postgres import free_port
from tests.support.servers import COLUMNS, PASSWORD, eventually


class OnPostgres:
    has_columns, principal, rival, schema = True, "marketing_ro", "finance_ro", "sales"

    def __init__(self, warehouse):
        self.warehouse, self.url = warehouse, warehouse.url
        self.server = {"type": "postgres", "host": "127.0.0.1", "port": warehouse.port, "database": "shop"}
        self.server["schema"] = "sales"
        self.readable, self.run = warehouse.readable, warehouse.run

    def grant_by_hand(self, principal):
        self.run(f"GRANT USAGE ON SCHEMA sales TO {principal}; GRANT SELECT ON sales.orders TO {principal}")

    def lose_our_grants(self):
        self.warehouse.rebuild_orders()

    def ours(self):
        return self.warehouse.our_roles()


class MySqlServer:
    """MariaDB, or the MySQL whose `mysqld` TEST_MYSQLD names."""

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="meshgov-mysql-"))
        mysqld = os.environ.get("TEST_MYSQLD")
        server = mysqld or shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert server, "MariaDB's server is needed; `make test` installs it"
        place = ["--no-defaults", f"--datadir={self.folder}/data", *["--user=root"] * (os.geteuid() == 0)]
        small = ["--innodb-log-file-size=4M", "--skip-test-db", "--auth-root-authentication-method=normal"]
        create = [mysqld, *place, "--initialize-insecure"] if mysqld else ["mariadb-install-db", *place, *small]
        subprocess.run(create, check=True, capture_output=True)
        listen = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        self.process = subprocess.Popen(
            [server, *place, *listen, "--mysqlx=0" if mysqld else small[0]], stderr=subprocess.DEVNULL
        )
        eventually(self._answers, 60)

    def _answers(self):
        with contextlib.suppress(pymysql.OperationalError):
            return self.run("SELECT 1")

    def connect(self, user="root"):
        password = "" if user == "root" else PASSWORD
        return pymysql.connect(host="127.0.0.1", port=self.port, user=user, password=password, autocommit=True)

    def run(self, statements, user="root"):
        with self.connect(user) as connection, connection.cursor() as cursor:
            lines = "\n".join(line for line in statements.splitlines() if not line.startswith("--"))
            for statement in filter(str.strip, lines.split(";")):
                cursor.execute(statement)
            return list(cursor.fetchall())

    def close(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


class OnMySql:
    has_columns, principal, rival, schema = True, "marketing_ro", "finance_ro", "shop"

    def __init__(self, server):
        self.mysql, self.run = server, server.run
        self.url = f"mysql://steward:{PASSWORD}@127.0.0.1:{server.port}/shop"
        self.server = {"type": "mysql", "host": "127.0.0.1", "port": server.port, "database": "shop"}
        self.before = set(self.run("SELECT User, Host FROM mysql.user"))
        self.run(
            "CREATE DATABASE shop;"
            "CREATE TABLE shop.orders (order_id varchar(9), amount int, Note text, margin int, email text)"
        )
        for user in ("steward", self.principal, self.rival):
            self.run(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'")
        self.is_mariadb = "MariaDB" in self.run("SELECT version()")[0][0]

    def set_up(self, text):
        """Runs the set-up SQL that meshgov shows before it can sign in: the common part, and this server's."""
        common, mariadb, mysql = (
            text.partition("\n")[2].replace("-- On MySQL:", "-- On MariaDB:").split("-- On MariaDB:")
        )
        self.run(common + (mariadb if self.is_mariadb else mysql))

    def readable(self, user="marketing_ro", table="orders", columns=COLUMNS, first=""):
        found = []
        with self.mysql.connect(user) as connection, connection.cursor() as cursor:
            if first:
                cursor.execute(first)
            for column in columns:
                with contextlib.suppress(pymysql.OperationalError):
                    cursor.execute(f"SELECT `{column}` FROM shop.`{table}`")
                    found.append(column)
        return found

    def grant_by_hand(self, principal):
        self.run(f"GRANT SELECT ON shop.orders TO {principal}")

    def ours(self):
        return [user for (user,) in self.run("SELECT User FROM mysql.user WHERE User RLIKE '^meshgov_(?!for_)'")]

    def lose_our_grants(self):
        for role in self.ours():
            self.run(f"REVOKE ALL PRIVILEGES, GRANT OPTION FROM {role}")

    def close(self):
        self.run("DROP DATABASE shop")
        for user, host in set(self.run("SELECT User, Host FROM mysql.user")) - self.before:
            if user != "PUBLIC":
                self.run(f"DROP USER `{user}`@`{host}`" if host else f"DROP ROLE `{user}`")


class OnAws:
    """moto, in this process. It checks IAM's policies for the consumers, whose reading is what the tests ask about."""

    has_columns, schema = False, "sales"
    principal, rival = (f"arn:aws:iam::123456789012:user/{name}" for name in ("marketing_ro", "finance_ro"))

    def __init__(self, endpoint):
        self.endpoint, self.keys = endpoint, {"root": ("testing", "testing")}
        self.iam, self.s3 = self.client("iam"), self.client("s3")
        self.s3.create_bucket(Bucket="lake")
        for key in ("sales/orders/1.parquet", "sales/orders-secret/1.parquet", "hr/salaries/1.parquet"):
            self.s3.put_object(Bucket="lake", Key=key, Body=b"rows")
        for name in ("steward", "marketing_ro", "finance_ro"):
            self.iam.create_user(UserName=name)
            key = self.iam.create_access_key(UserName=name)["AccessKey"]
            self.keys[name] = key["AccessKeyId"], key["SecretAccessKey"]
        self.url = f"s3://{self.keys['steward'][0]}:{PASSWORD}@lake?endpoint={endpoint}"
        self.server = {"type": "s3", "location": "s3://lake/sales/{model}/", "endpointUrl": endpoint}

    def client(self, service, user="root"):
        id, secret = self.keys[user]
        return boto3.client(
            service, "us-east-1", endpoint_url=self.endpoint, aws_access_key_id=id, aws_secret_access_key=secret
        )

    def readable(self, user="marketing_ro", key="sales/orders/1.parquet"):
        from moto.core import enable_iam_authentication

        try:
            with enable_iam_authentication():
                self.client("s3", user.rpartition("/")[2]).get_object(Bucket="lake", Key=key)
        except ClientError as error:
            assert error.response["Error"]["Code"] == "AccessDenied"  # noqa: PT017
            return []
        return list(COLUMNS)

    def run(self, script):
        """Stands in for the AWS command line, so that the commands which people are shown are really tried."""
        for line in script.replace(";", "").splitlines():
            if line.startswith("aws iam "):
                _, _, operation, *words = shlex.split(line)
                values = [*(True if word.startswith("--") else word for word in words[1:]), True]
                given = {
                    w.title().replace("-", ""): v for w, v in zip(words, values, strict=True) if w.startswith("--")
                }
                getattr(self.iam, operation.replace("-", "_"))(**given)

    def allow(self, principal, resource, name="old", **changes):
        statement = {"Effect": "Allow", "Action": "s3:Get*", "Resource": f"arn:aws:s3:::{resource}"} | changes
        document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self.iam.put_user_policy(UserName=principal.rpartition("/")[2], PolicyName=name, PolicyDocument=document)

    def grant_by_hand(self, principal):
        self.allow(principal, "lake/sales/orders/*")

    def ours(self):
        return [policy["Arn"] for policy in self.iam.list_policies(Scope="Local")["Policies"]]

    def lose_our_grants(self):
        for arn in self.ours():
            self.iam.detach_user_policy(UserName="marketing_ro", PolicyArn=arn)


def govern(mesh, site, mode="enforce"):
    """Checkout offers Orders on this platform."""
    mesh.site = site
    mesh.found(connected=True, mode=mode)
    if isinstance(site, OnMySql):
        site.set_up(mesh.ok("admin", "POST", "connections/shop/test")["setup"])
    mesh.reconcile()
    return mesh
