from tests.callers import ADMIN

AUDITORS = ADMIN | {"olga"}


def page_rows(m):
    return [(AUDITORS, "get", path) for path in ("/log/who-could-read", "/log/evidence")]
