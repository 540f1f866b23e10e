"""Agreements when the contract, a classification or a port changes beneath them."""

import pytest


def test_a_publish_voids_approvals_only_if_it_touches_the_request(mesh):
    mesh.ask(columns="email amount Note")
    mesh.do("paula", "approve")
    mesh.publish("1.1.0", levels={"extra": None, "order_id": "confidential"})
    assert (mesh.get()["revision"], len(mesh.get()["approvals"]), mesh.get()["provider"]["dataContractVersion"]) == (
        1,
        1,
        "1.1.0",
    )
    mesh.publish("1.2.0", levels={"extra": None, "amount": "confidential"})
    assert (mesh.get()["revision"], mesh.get()["approvals"]) == (2, [])
    mesh.publish("2.0.0", without=["Note"])
    assert (mesh.get()["revision"], mesh.get()["terms"]["columns"]) == (3, ["orders.email", "orders.amount"])
    mesh.publish("3.0.0", without=["email", "amount"])
    assert mesh.get()["state"] == "rejected"


def test_a_whole_port_gains_later_columns_up_to_what_was_approved(governed, warehouse):
    mesh = governed
    mesh.publish("2.0.0", without=["Note", "margin", "email"])
    mesh.granted(columns=None)
    mesh.publish("2.1.0")
    assert mesh.status() == "provisioning"
    mesh.work()
    assert warehouse.readable() == ["order_id", "amount", "Note"]
    assert [len(event["data"]["columns"]) for event in mesh.events(name="AccessActivated")] == [2, 3]


def test_a_classification_belongs_to_the_physical_column(mesh):
    mesh.approved("reader")
    mesh.ask("waiting")
    alias = [
        {
            "name": "sales",
            "physicalName": "orders",
            "properties": [{"name": "sum", "physicalName": "amount", "classification": "secret"}],
        }
    ]
    mesh.publish(id="alias", schema=alias)
    assert mesh.get("reader")["info"]["nextReassessmentDate"] == "2027-01-31"
    assert (mesh.get("waiting")["revision"], len(mesh.get("waiting")["waitingFor"])) == (2, 2)
    mesh.ok("paula", "DELETE", "datacontracts/alias")
    assert mesh.ask("later")["classifications"] == {"orders.amount": "restricted"}


def test_moving_the_data_sheds_no_classification(mesh):
    mesh.publish("2.0.0", levels={"email": "public"}, servers=[])
    assert mesh.ask(columns="email")["classifications"] == {"orders.email": "restricted"}


def test_compliance_lowers_a_column_only_to_what_the_contract_says(mesh):
    def declassify():
        return mesh.ok("olga", "POST", "datacontracts/orders/declassify", {"columns": ["orders.email"]})[
            "classifications"
        ]

    assert declassify() == {"orders.email": "restricted"}
    mesh.publish("1.1.0", levels={"email": "confidential"})
    mesh.ask(columns="email")
    assert mesh.do("paula", "approve")["state"] == "requested"
    assert declassify() == {"orders.email": "confidential"}
    assert mesh.get()["state"] == "approved", "all who still must have approved"
    mesh.publish("1.2.0", levels={"email": "public"})
    assert mesh.ask("a2", "email")["classifications"] == {"orders.email": "confidential"}


def test_a_column_keeps_its_readers_while_its_physical_name_stays(mesh):
    mesh.approved()
    mesh.publish("2.0.0", schema=[{"name": "orders", "properties": [{"name": "total", "physicalName": "amount"}]}])
    assert mesh.get()["terms"]["columns"] == ["orders.total"]


def test_a_draft_touches_no_agreement(mesh):
    mesh.approved()
    before = mesh.get()
    mesh.publish("2.0.0", without=["amount"], status="draft")
    assert mesh.get() == before


@pytest.mark.parametrize(
    ("who", "path", "change"),
    [
        ("paula", "datacontracts/orders", lambda m: m.contract("2.0.0", without=["amount"])),
        ("paula", "datacontracts/orders", lambda m: m.contract("2.0.0", status="retired")),
        ("paula", "datacontracts/orders", lambda m: m.contract("2.0.0", servers=[])),
        ("paula", "dataproducts/orders", lambda m: m.product(contract="other")),
        ("paula", "dataproducts/orders", lambda m: m.product(status="retired")),
        ("admin", "connections/shop", lambda m: m.connection(url="postgresql://steward@127.0.0.1:1/other")),
        ("admin", "connections/shop", None),
        ("paula", "dataproducts/orders", None),
        ("admin", "teams/marketing", None),
    ],
)
def test_what_an_agreement_rests_on_stays_until_its_grant_is_gone(governed, who, path, change):
    mesh = governed
    mesh.publish(id="other")
    mesh.granted()
    call = (who, "PUT", path, change(mesh)) if change else (who, "DELETE", path)
    assert mesh.refused(*call) == (409, "breaks-consumers" if path.startswith("datacontracts") else "in-use")
    mesh.do("paula", "revoke")
    if not path.startswith("datacontracts"):
        assert mesh.refused(*call) == (409, "in-use")
    mesh.work()
    mesh.ok(*call)


def test_tables_of_one_name_in_two_schemas_stay_apart(mesh):
    us = {"name": "orders", "physicalName": "us.customers", "properties": [{"name": "amount"}]}
    eu = {
        "name": "eu",
        "physicalName": "eu.customers",
        "properties": [{"name": "amount", "classification": "restricted"}],
    }
    mesh.publish("2.0.0", schema=[us])
    mesh.approved("whole", None)
    mesh.approved("named")
    for version, tables in (("2.1.0", [eu, us]), ("2.2.0", [us, eu])):
        mesh.publish(version, schema=tables)
        assert (
            mesh.get("whole")["classifications"]
            == mesh.get("named")["classifications"]
            == {"orders.amount": "internal"}
        )


def test_a_request_follows_its_data_to_another_schema_and_is_approved_anew(mesh):
    mesh.ask(columns="email")
    mesh.do("paula", "approve")
    mesh.publish("2.0.0", servers=[mesh.contract()["servers"][0] | {"schema": "archive"}])
    assert (mesh.get()["state"], mesh.get()["revision"], mesh.get()["approvals"]) == ("requested", 2, [])
