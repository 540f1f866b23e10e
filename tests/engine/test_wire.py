"""Our wire rules against those who know: `buf breaking`, and fastavro's schema resolution, on seeded random edits."""

import copy
import io
import json
import random
import subprocess
import sys
from pathlib import Path

import fastavro

from contracts.changes.catalogue import RULES
from tests.engine.helpers import breaking, diff, read

TYPES = [
    "int32",
    "int64",
    "uint32",
    "uint64",
    "sint32",
    "fixed32",
    "sfixed32",
    "bool",
    "string",
    "bytes",
    "double",
    "Part",
    "Twin",
    "Kind",
]
EDITS = "type type label name number json oneof default add drop reserve free value unvalue revalue inner none"
CASES = 150
# Where the JSON form and the wire stay readable, and a promise to consumers or producers is still broken.
BEYOND_BUF = {"column-removed", "range-widened", "range-narrowed", "value-added", "value-removed"}


def a_message(random):
    fields = [
        {
            "name": f"field_{n}",
            "number": n,
            "type": random.choice(TYPES),
            "label": random.choice(["optional", "optional", "repeated", "required"]),
        }
        for n in range(1, 5)
    ]
    return {
        "fields": fields,
        "values": {"A": 0, "B": 1, "C": 2},
        "reserved": ["20", '"gone"'],
        "enum_reserved": [],
        "inner": "int32",
    }


def edited(message, random):
    new = copy.deepcopy(message)
    field = random.choice(new["fields"])
    match random.choice(EDITS.split()):
        case "type":
            field["type"] = random.choice(TYPES)
        case "label":
            field["label"] = random.choice(["optional", "repeated", "required", "map"])
        case "name":
            field["name"] = "other"
        case "number":
            field["number"] = 9
        case "json":
            field["options"] = f' [json_name = "{random.choice(["x", field["name"].replace("_", "")])}"]'
        case "oneof":
            field["label"] = "oneof"
        case "default" if field["type"] == "int32" and field["label"] != "repeated":
            field["options"] = " [default = 7]"
        case "add":
            new["fields"].append(
                {"name": "added", "number": 8, "type": "string", "label": random.choice(["optional", "required"])}
            )
        case "drop" | "reserve" as how:
            new["fields"].remove(field)
            new["reserved"] += [str(field["number"]), f'"{field["name"]}"'][
                : 2 if how == "reserve" else random.randint(0, 1)
            ]
        case "free":
            new["reserved"].pop(random.randrange(2))
        case "value":
            new["values"]["D"] = 3
        case "unvalue":
            del new["values"]["C"]
            new["enum_reserved"] = ["2", '"C"'][: random.randint(0, 2)]
        case "revalue":
            new["values"]["C"] = 5
        case "inner":
            new["inner"] = random.choice(TYPES[:11])
    return new


def as_proto(message, number):
    def line(field):
        declaration = f"{field['name']} = {field['number']}{field.get('options', '')};"
        forms = {
            "map": f"map<string, {field['type']}> {declaration}",
            "oneof": f"oneof choice {{ {field['type']} {declaration} }}",
        }
        return forms.get(field["label"], f"{field['label']} {field['type']} {declaration}")

    values = [
        *(f"{name} = {n};" for name, n in message["values"].items()),
        *(f"reserved {x};" for x in message["enum_reserved"]),
    ]
    body = [*map(line, message["fields"]), *(f"reserved {x};" for x in message["reserved"])]
    body += [f"message {name} {{ optional {message['inner']} x = 1; }}" for name in ("Part", "Twin")]
    body += [
        f"enum Kind {{ {' '.join(values)} }}",
        "optional Part part = 30; optional Twin twin = 31; optional Kind kind = 32;",
    ]
    return f"message Case{number} {{ {' '.join(body)} }}"


def test_protobuf_breaks_where_buf_says_so(tmp_path):
    generator = random.Random(3)
    olds = [a_message(generator) for _ in range(CASES)]
    news = [edited(old, generator) for old in olds]
    # One case on each line, from the second, so that both tools run once.
    texts = ["\n".join(['syntax = "proto2";', *map(as_proto, side, range(CASES))]) for side in (olds, news)]
    for side, text in zip(("old", "new"), texts, strict=True):
        (tmp_path / side).mkdir()
        (tmp_path / side / "cases.proto").write_text(text)
        (tmp_path / side / "buf.yaml").write_text("version: v2\nbreaking: {use: [WIRE_JSON]}")
    command = [Path(sys.executable).with_name("buf"), "breaking", "new", "--against", "old", "--error-format", "json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={"HOME": str(tmp_path)})
    assert done.returncode == 100, done.stderr
    theirs = {json.loads(line)["start_line"] - 2 for line in done.stdout.splitlines()}

    ours = {}
    for finding in diff(*(read(text, "cases.proto") for text in texts), "both").breaking:
        ours.setdefault(int(finding.path.split(".")[0].removeprefix("Case")), set()).add(finding.rule)
    assert [as_proto(news[case], case) for case in theirs - ours.keys()] == [], "buf finds what we miss"
    assert {case: rules for case, rules in ours.items() if case not in theirs and rules - BEYOND_BUF} == {}
    assert {id for id in RULES if id.startswith("proto-")} - {"proto-default-changed"} <= set().union(*ours.values())
    assert CASES / 3 < len(theirs) < CASES * 0.9


def test_a_proto2_default_and_a_package_are_part_of_the_wire():
    text = 'syntax = "proto2"; package a; message M { optional int32 n = 1 [default = 1]; }'
    for old, new, rule in [
        ("default = 1", "default = 2", "proto-default-changed"),
        ("package a", "package b", "proto-type-changed"),
    ]:
        assert breaking(read(text, "m.proto"), read(text.replace(old, new), "m.proto")) == [rule]


def an_avro_type(random):
    simple = ["int", "long", "float", "double", "string", "bytes", "boolean"]
    kind = random.choice([*simple, "enum", "fixed", "record", "array", "map", "optional", "union"])
    return {
        "enum": {"type": "enum", "name": random.choice("EF"), "symbols": random.sample("ABC", random.randint(2, 3))},
        "fixed": {"type": "fixed", "name": "X", "size": random.randint(1, 2)},
        "record": {
            "type": "record",
            "name": random.choice("RS"),
            "fields": [{"name": "n", "type": random.choice(simple[:3])}],
        },
        "array": {"type": "array", "items": random.choice(simple[:3])},
        "map": {"type": "map", "values": random.choice(simple[:3])},
        "optional": ["null", random.choice(simple[:5])],
        "union": random.sample(["null", "int", "string", "boolean"], random.randint(2, 3)),
    }.get(kind, kind)


def values_of(kind):
    """One for each branch and each symbol."""
    if isinstance(kind, list):
        return [value for branch in kind for value in values_of(branch)]
    if isinstance(kind, str):
        return [{"null": None, "string": "a", "bytes": b"a", "boolean": True, "float": 0.5, "double": 0.5}.get(kind, 1)]
    if kind["type"] == "record":
        each = {field["name"]: values_of(field["type"]) for field in kind["fields"]}
        return [{name: values[min(n, len(values) - 1)] for name, values in each.items()} for n in range(3)]
    inner = values_of(kind.get("items") or kind.get("values") or "null")[0]
    return kind.get("symbols") or [
        {"fixed": b"a" * kind.get("size", 0), "array": [inner], "map": {"k": inner}}[kind["type"]]
    ]


def resolves(writer, reader):
    for record in values_of(writer):
        data = io.BytesIO()
        fastavro.schemaless_writer(data, writer, record)
        try:
            fastavro.schemaless_reader(io.BytesIO(data.getvalue()), writer, reader)
        except fastavro.read.SchemaResolutionError:
            return False
    return True


def test_avro_breaks_where_fastavro_cannot_resolve():
    generator, outcomes, found = random.Random(5), [], set()
    for _ in range(1500):
        field = {"name": "f", "type": an_avro_type(generator)}
        optional = {"name": "g", "type": ["null", "int"]}
        changed = generator.choice(
            [[field | {"type": an_avro_type(generator)}]] * 6
            + [[], [field | {"name": "g"}], [field | {"name": "g", "aliases": ["f"]}], [field, optional]]
            + [[field, optional | {"default": None}], [field, {"name": "g", "type": "int", "default": 1}]]
        )
        old, new = (
            {"type": "record", "name": "T", "fields": [{"name": "id", "type": "int"}, *fields]}
            for fields in ([field], changed)
        )
        pair = read(old, "t.avsc"), read(new, "t.avsc")
        for audience, writer, reader in (("consumers", new, old), ("producers", old, new)):
            ours, is_resolved = breaking(*pair, audience), resolves(writer, reader)
            assert ours or is_resolved, (audience, old, new)
            # Beyond Avro, we only hold text apart from bytes, and want a renamed field to be sent under its new name.
            if ours and is_resolved and '"bytes"' not in json.dumps([old, new]):
                assert ours == ["column-renamed"], (audience, old, new)
            outcomes.append(is_resolved)
            found.update(ours)
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.8
    assert {"avro-unresolvable", "avro-default-missing"} <= found
