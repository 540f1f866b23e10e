"""Seeded random contracts, with awkward names, nesting, keys and every kind of constraint."""

from meshgov.core import names
from tests.engine.helpers import HEAD

NAMES = [
    *("id", "amount", "Amount", "order", "select", "class", "str", "date", "json", "model_name", "_private", "xmin"),
    *('size "EU"', "it's", "a.b", "a,b", "first name", "first_name", "firstName", "größe", "名前", "1st", "%", "a\\b"),
    *("{{ x }}", "*/ --", "message", "optional", "Order", "int", "self", "pydantic", "x" * 70, "x" * 69 + "y", "None"),
]
TEXTS = ["Plain.", "With \"quotes\", 'more' and \\", "Two\nlines */ -- // #", "{{ jinja }} {% raw %} {# x", "<b>|`€"]
SCALARS = {
    "string": [None, "text", "varchar(20)", "uuid", "bytea"],
    "integer": [None, "int", "bigint", "smallint", "uint32"],
    "number": [None, "decimal(10,2)", "double", "float"],
    "boolean": [None, "bool"],
    "date": [None, "date", "varchar(10)"],
    "timestamp": [None, "timestamptz", "timestamp", "timestamp_ntz"],
    "time": [None, "time"],
}
OPTIONS = {
    "string": {"minLength": [1, 2], "maxLength": [3, 5, 30], "pattern": ["^a", r"^\w+$", "b$", "^(?!b)"]},
    "integer": {
        "minimum": [-5, 0, 1],
        "maximum": [10, 12],
        "exclusiveMinimum": [-1, 0.5],
        "exclusiveMaximum": [11, 12],
        "multipleOf": [2, 3, 4],
    },
    "number": {
        "minimum": [-5, 0, 0.5],
        "maximum": [10, 10.25],
        "exclusiveMinimum": [0],
        "exclusiveMaximum": [10],
        "multipleOf": [0.25, 0.5, 2],
    },
    "date": {"minimum": ["2020-01-01", "2020-01-02"], "exclusiveMinimum": ["2019-12-31"], "maximum": ["2030-01-01"]},
    "timestamp": {"minimum": ["2020-01-01T00:00:00Z"], "defaultTimezone": ["UTC", "Asia/Tokyo"]},
}
VALUES = {"string": ["a", "ab", "abb", "b", "it's", "A b"], "integer": [0, 2, 4, 6, 12], "number": [0.5, 2, 10]}


def scalar(random, kind=None):
    kind = kind or random.choice(list(SCALARS))
    column = {"logicalType": kind}
    if stored := random.choice(SCALARS[kind]):
        column["physicalType"] = stored
    if stored not in ("uuid", "bytea"):
        if options := {k: random.choice(v) for k, v in OPTIONS.get(kind, {}).items() if random.random() < 0.3}:
            column["logicalTypeOptions"] = options
        if kind in VALUES and random.random() < 0.25:
            column["enum"] = [{"value": value} for value in random.sample(VALUES[kind], random.randint(1, 3))]
    return column | ({"required": True} if random.random() < 0.4 else {})


def typed(random, depth):
    kind = random.choice(["object", "array", "map", *["scalar"] * (5 if depth < 2 else 500)])
    if kind == "object":
        return {"logicalType": kind, "properties": columns(random, depth + 1)}
    if kind == "array":
        return {"logicalType": kind, "items": typed(random, depth + 1)}
    if kind == "map":
        return {"logicalType": kind, "map": {"key": {"logicalType": "string"}, "value": typed(random, depth + 1)}}
    return scalar(random)


def columns(random, depth=0):
    made = [
        {"name": name} | typed(random, depth) for name in random.sample(NAMES, random.randint(1, 3 if depth else 8))
    ]
    for column in made:
        if random.random() < 0.3:
            column["description"] = random.choice(TEXTS)
        if random.random() < 0.1:
            column |= {"classification": "confidential", "customProperties": [{"property": "unit", "value": "km"}]}
    return made


def contract(random):
    tables = []
    for name in random.sample(NAMES, random.randint(1, 3)):
        key = [
            {"name": f"key {n}", "logicalType": "integer", "primaryKey": True, "primaryKeyPosition": n} for n in (2, 1)
        ]
        tables.append({"name": name, "description": random.choice(TEXTS), "properties": [*key, *columns(random)]})
    if len(tables) > 1:
        ends = [[names.join(table["name"], f"key {n}") for n in (1, 2)] for table in tables[:2]]
        tables[0]["relationships"] = [{"from": ends[0], "to": ends[1]}]
    return HEAD | {"schema": tables}
