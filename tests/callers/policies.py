from tests.callers import ALL, PERSONS

POLICY = {"name": "Named", "appliesTo": "product", "rule": 'product.name != ""'}


def prepare(m):
    m.ok("olga", "PUT", "policies/named", POLICY)


def api_rows(m):
    return [
        *((ALL, "GET", path, None) for path in ("policies", "policies/named", "policy-catalogue")),
        ({"olga"}, "PUT", "policies/new", POLICY),
        ({"olga"}, "DELETE", "policies/named", None),
        ({"olga"}, "POST", "policy-preview", POLICY),
    ]


def page_rows(m):
    return [
        *((PERSONS, "get", path) for path in ("/policies", "/policies/named", "/policies/columns-described")),
        *(({"olga"}, "get", path) for path in ("/new/policy", "/policies/named/edit", "/policies/named/delete")),
        *(({"olga"}, "post", path) for path in ("/new/policy/preview", "/policies/named/switch")),
    ]
