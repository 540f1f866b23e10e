from tests.callers import PERSONS


def page_rows(m):
    return [(PERSONS, "get", "/map")]
