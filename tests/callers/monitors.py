from tests.callers import ADMIN, ALL, CONSUMER, PERSONS, PROVIDER

ANSWERING = ADMIN | PROVIDER | {"olga"}


def prepare(m):
    failed = {"type": "minimum", "model": "orders", "field": "amount", "result": "failed"}
    m.ok("paula", "POST", "test-results", {"dataContractId": "orders", "checks": [failed]})


def api_rows(m):
    return [
        *((ALL, "GET", path, None) for path in ("monitors", "incidents", "incidents/INC-1")),
        (ANSWERING, "POST", "datacontracts/orders/test?wait=false", None),
        (ANSWERING, "POST", "incidents/INC-1/acknowledge", None),
        (ANSWERING | CONSUMER, "POST", "incidents/INC-1/comment", {"comment": "Seen"}),
        ({"olga"}, "POST", "incidents/INC-1/close", None),
    ]


def page_rows(m):
    return [
        *(
            (PERSONS, "get", path)
            for path in ("/monitors", "/incidents", "/incidents/INC-1", "/contracts/orders/health")
        ),
        (ANSWERING | CONSUMER, "post", "/incidents/INC-1"),
        (ANSWERING, "post", "/contracts/orders/scan"),
        *(({"olga"}, method, "/incidents/INC-1/close") for method in ("get", "post")),
    ]
