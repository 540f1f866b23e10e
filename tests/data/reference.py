"""What `meshgov test` must count, worked out row by row, and a maker of random contracts and data to try it on."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import regress

from tests.data.helpers import column, table

TEXTS = [
    "a",
    "A",
    "a ",
    "ab",
    "abc",
    "é",
    "東京",
    "😀😀",
    "a\nb",
    "a\n",
    "it's",
    'say "a"',
    "a\\b",
    "007",
    "١٢٣",
    "a,b",
]
TEXTS += ["None", "null", "%_", "Ab1", "kim@example.com", "x" * 30]
PATTERNS = ["^a", "a$", r"^\d+$", r"\s", "^.$", "^.{2}$", r"^\w+$", r"\bb", "[^a-z]", r"^(?=.*\d)(?=.*[A-Z])", r"\\"]
PATTERNS += ["^(?!a)", "a(?!b)", r"(.)\1", "^[\\s\\S]{3}$", "['\"]", "^(a|é|東京)$", r"^\p{L}+$", "(?<=a)b"]
_START = datetime(2027, 1, 1)  # noqa: DTZ001
KINDS = {
    "string": (pa.string(), TEXTS),
    "integer": (pa.int64(), [-3, 0, 1, 2, 5, 6, 10, 2**53 + 1]),
    "number": (pa.float64(), [-1.5, 0.0, 0.07, 0.1, 0.3, 2.0, 19.99, 0.005, 1e6]),
    "decimal": (pa.decimal128(12, 2), [Decimal(text) for text in ("-1.50", "0.00", "0.07", "0.30", "2.00", "19.99")]),
    "boolean": (pa.bool_(), [True, False]),
    "date": (pa.date32(), [date(2027, 1, 1) + timedelta(days) for days in (-400, 0, 1, 30)]),
    "timestamp": (pa.timestamp("us"), [_START + timedelta(hours=hours) for hours in (-9, 0, 0.5, 30)]),
    "instant": (pa.timestamp("us", "UTC"), [_START.replace(tzinfo=UTC) + timedelta(seconds=s) for s in (-1, 0, 0.25)]),
}


def _stated(value):
    return value.isoformat() if isinstance(value, date) else float(value) if isinstance(value, Decimal) else value


def _scalar(random, name):
    stored = random.choice([*KINDS, "string", "string"])
    kind, (arrow, values) = {"decimal": "number", "instant": "timestamp"}.get(stored, stored), KINDS[stored]
    options = {"required": random.random() < 0.4, "unique": random.random() < 0.3}
    if kind == "string":
        choices = {
            "pattern": random.choice(PATTERNS),
            "minLength": random.randint(1, 2),
            "maxLength": random.randint(2, 3),
        }
    elif kind == "boolean":
        choices = {}
    else:
        low, high = values[0] if kind != "timestamp" else values[1], random.choice(values[2:])
        low, high = sorted({random.choice([low, values[1]]), high})
        choices = {"minimum": _stated(low), random.choice(["maximum", "exclusiveMaximum"]): _stated(high)}
        choices |= (
            {"multipleOf": random.choice([2, 5] if kind == "integer" else [0.01, 0.1, 0.5])}
            if kind in ("integer", "number")
            else {}
        )
    options |= dict(random.sample(sorted(choices.items()), min(len(choices), random.randint(0, 2))))
    if "multipleOf" in options:
        options.pop("minimum", None)
    if random.random() < 0.25:
        options["enum"] = [_stated(value) for value in random.sample(values, len(values) // 2)]
    return column(name, kind, **options), arrow, lambda: random.choice(values)


def _column(random, name, depth, null_containers):
    shape = random.choice(["object", "array"]) if depth and random.random() < 0.3 else ""
    if not shape:
        spec, arrow, make = _scalar(random, name)
    elif shape == "object":
        parts = [_column(random, f"f{at}", depth - 1, null_containers) for at in range(2)]
        spec = column(name, shape, properties=[part[0] for part in parts], required=random.random() < 0.3)
        arrow = pa.struct([(part[0]["name"], part[1]) for part in parts])

        def make():
            return {part[0]["name"]: part[2]() for part in parts}
    else:
        item, inner, make_item = _column(random, "", depth - 1, null_containers)
        if item["logicalType"] == "array":
            item, inner, make_item = _scalar(random, "")
        sizes = {"maxItems": 2, "uniqueItems": item["logicalType"] in ("string", "integer"), "minItems": 1}
        spec = column(name, shape, items=item, **dict(random.sample(sorted(sizes.items()), 2)))
        arrow = pa.list_(inner)

        def make():
            return [value for _ in range(random.randint(0, 3)) if (value := make_item()) is not None or null_containers]

    return spec, arrow, lambda: None if random.random() < 0.15 and (null_containers or not shape) else make()


def random_case(random, lacks=()):
    """The contract's tables, and their data."""
    depth, null_containers = 0 if "nesting" in lacks else 2, "null containers" not in lacks
    made = [_column(random, f"c{at}", depth, null_containers) for at in range(random.randint(3, 6))]
    link, arrow, make = _scalar(random, "link")
    made.append((link | {"relationships": [{"to": "parents.id"}]}, arrow, make))
    for spec in random.sample([spec for spec, arrow, _ in made if not pa.types.is_nested(arrow)], 1) * random.randint(
        0, 1
    ):
        spec["primaryKey"] = made[-1][0]["primaryKey"] = True
    schema = pa.schema([("n", pa.int64()), *((spec["name"], arrow) for spec, arrow, _ in made)])
    rows = [{"n": n} | {spec["name"]: make() for spec, _, make in made} for n in range(random.choice([1, 12, 40]))]
    parents = pa.table({"id": pa.array([make() for _ in range(4)], arrow)})
    tables = [
        table("things", column("n", "integer"), *(spec for spec, *_ in made)),
        table("parents", column("id", link["logicalType"])),
    ]
    return tables, {"things": pa.Table.from_pylist(rows, schema), "parents": parents}


def _comparable(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC)
    return Decimal(repr(value)) if isinstance(value, float) else value


def _limit(stated, kind):
    parse = {"date": date.fromisoformat, "timestamp": datetime.fromisoformat}.get(kind, lambda value: value)
    return _comparable(parse(stated))


def _count(spec, label, values, found, is_key=False):
    kind, options = spec["logicalType"], spec.get("logicalTypeOptions", {})
    given = [_comparable(value) for value in values if value is not None]
    breaks = {
        "minimum": lambda value, limit: value < _limit(limit, kind),
        "maximum": lambda value, limit: value > _limit(limit, kind),
        "exclusiveMaximum": lambda value, limit: value >= _limit(limit, kind),
        "multipleOf": lambda value, step: value % _comparable(step) != 0,
        "minLength": lambda value, limit: len(value) < limit,
        "maxLength": lambda value, limit: len(value) > limit,
        "minItems": lambda value, limit: len(value) < limit,
        "maxItems": lambda value, limit: len(value) > limit,
        "uniqueItems": lambda value, wanted: wanted and len(set(value)) < len(value),
        "pattern": lambda value, pattern: not regress.Regex(pattern, "u").find(value),
    }
    for key, limit in options.items():
        found[f"{label} {key}"] += sum(breaks[key](value, limit) for value in given)
    if spec.get("required") or spec.get("primaryKey"):
        found[f"{label} required"] += len(values) - len(given)
    if spec.get("unique") and not is_key:
        found[f"{label} unique"] += len(given) - len(set(given))
    if "enum" in spec:
        found[f"{label} enum"] += sum(v not in [_limit(item["value"], kind) for item in spec["enum"]] for v in given)
    for part in spec.get("properties", ()):
        _count(part, f"{label}.{part['name']}", [value[part["name"]] for value in given], found)
    if "items" in spec:
        _count(spec["items"], label, [item for value in given for item in value], found)


def expected(tables, data):
    found, rows = Counter(), data["things"].to_pylist()
    key = [spec["name"] for spec in tables[0]["properties"] if spec.get("primaryKey")]
    for spec in tables[0]["properties"]:
        _count(spec, spec["name"], [row[spec["name"]] for row in rows], found, key == [spec["name"]])
    whole = [values for row in rows if None not in (values := tuple(row[name] for name in key))] if key else []
    found[f"{','.join(key)} primaryKey"] = len(whole) - len(set(whole))
    found["link foreignKey"] = sum(row["link"] not in [None, *data["parents"]["id"].to_pylist()] for row in rows)
    return dict(+found)
