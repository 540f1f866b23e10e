from compliance.reports.catalogue import REPORTS
from tests.callers import ALL


def api_rows(m):
    return [(ALL, "GET", f"reports/{name}", None) for name in REPORTS]


def page_rows(m):
    paths = ["/dashboard", "/dashboard/plotly.js", *(f"/reports/{name}" for name in REPORTS)]
    return [(ALL, "get", path) for path in paths]
