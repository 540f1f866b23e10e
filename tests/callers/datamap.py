from tests.callers import ALL, PERSONS


def api_rows(m):
    return [(ALL, "GET", "map", None)]


def page_rows(m):
    views = ("", "?product=orders", "?contract=orders&column=orders.email", "?on=2027-01-01")
    return [(PERSONS, "get", f"/map{view}") for view in views]
