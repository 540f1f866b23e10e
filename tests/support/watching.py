"""A mesh whose monitors run, on a real PostgreSQL."""

from meshgov.core.messages.models import PERSON, Message
from meshgov.core.people.queries import emails


class Watching:
    """Adds to the mesh what tests of monitors need."""

    def __init__(self, mesh):
        self.mesh, mesh.monitors = mesh, True

    def __getattr__(self, name):
        return getattr(self.mesh, name)

    def sql(self, statement):
        self.warehouse.run(statement, "etl")

    def look(self, times=1):
        for _ in range(times):
            self.work(minutes=5)

    def promise(self, version="1.1.0", columns=(), **changes):
        """Publishes Orders with further or stricter columns, and lets the monitors take it up."""
        contract = self.contract(version, **changes)
        by_name = {column["name"]: column for column in contract["schema"][0]["properties"]}
        for column in columns:
            by_name[column["name"]] = by_name.get(column["name"], {}) | column
        contract["schema"][0]["properties"] = list(by_name.values())
        self.ok("paula", "PUT", "datacontracts/orders", contract)
        self.work()

    def scan(self, contract="orders", **query):
        asked = self.call("paula", "POST", f"datacontracts/{contract}/test", wait="false", **query)
        assert asked.status_code == 202, asked.content
        self.work(seconds=1)
        return self.ok("paula", "GET", f"test-results/{asked.json()['id']}")

    def incidents(self, status="open", **query):
        return self.ok("fiona", "GET", "incidents", status=status, **query)

    def failing(self):
        return sorted((check["type"], check.get("field")) for one in self.incidents() for check in one["checks"])

    def monitor(self, contract="orders"):
        (found,) = self.ok("fiona", "GET", "monitors", dataContractId=contract)
        return found

    def told(self, words):
        """Who has a message with these words in its subject, once for each."""
        recipients = list(Message.objects.filter(channel=PERSON, subject__contains=words).values_list("recipient"))
        addresses = emails(id for (id,) in recipients)
        return sorted(addresses[id].partition("@")[0] for (id,) in recipients)

    def page(self, who, path):
        response = self.browser(who).get(path)
        assert response.status_code == 200
        return " ".join(response.content.decode().split())
