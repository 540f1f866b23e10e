from tests.callers import ADMIN

AUDITORS = ADMIN | {"olga"}
QUESTION = "who-could-read?dataContractId=orders&column=orders.amount"


def api_rows(m):
    return [(AUDITORS, "GET", path, None) for path in ("trail", QUESTION, "evidence?from=2027-01-01", "checkpoint")]


def page_rows(m):
    pages = (QUESTION, "evidence", "evidence?download=1&from=2027-01-01", "checkpoint")
    return [(AUDITORS, "get", f"/log/{path}") for path in pages]
