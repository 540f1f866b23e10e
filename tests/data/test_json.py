"""JSON and JSON Lines as programs and people save them."""

import gzip
import json
import random

import pytest

from tests.data.helpers import broken, column, faults, on_file, one

ADDRESS = column("address", "object", properties=[column("city", "string", required=True, maxLength=4)])
COLUMNS = [column("id", "integer", unique=True), ADDRESS, column("tags", "array", items=column("", "string"))]
RECORDS = [
    {"id": 1, "address": {"city": "Köln"}, "tags": ["a"]},
    {"id": "2", "address": None, "tags": ["b", 7]},
    {"id": 3, "address": {}},
]
FAULTS = {"id type": 1, "address.city required": 1, "tags type": 1}
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "lines": (LINES, 2),
    "escaped": ("\n".join(map(json.dumps, RECORDS)), 2),
    "CRLF and a BOM": (LINES.replace("\n", "\r\n").encode("utf-8-sig"), 2),
    "UTF-16": (LINES.encode("utf-16"), 2),
    "Windows-1252": (LINES.encode("cp1252"), 2),
    "empty lines": ("\n" + LINES.replace("\n", "\n \n"), 4),
    "commas after lines": (LINES.replace("\n", ",\n"), 2),
    "no line breaks": (LINES.replace("\n", ""), 1),
    "a sequence": ("".join(f"\x1e{line}\n" for line in LINES.splitlines()), 2),
    "a pasted block": (f"```json\n{LINES}```\n", 3),
    "an array": (json.dumps(RECORDS), 1),
    "an indented array": (json.dumps(RECORDS, indent=2), 11),
    "an array with trailing commas": ("[\n" + LINES.replace("}\n", ",},\n") + "]", 3),
    "indented records": ("\n".join(json.dumps(record, indent=2) for record in RECORDS), 10),
    "comments": ("/* orders */ [\n" + LINES.replace("\n", ", /* next */\n") + "]", 3),
    "under a key": ('{"id": 7, "data": [\n' + ",\n".join(LINES.splitlines()) + '\n], "next": null}', 3),
    "pages": ("".join(json.dumps({"items": page}) + "\n" for page in (RECORDS[:1], RECORDS[1:])), 2),
    "nested keys in another case": (LINES.replace("city", "City"), 2),
    "gzip": (gzip.compress(LINES.encode()), 2),
}


@pytest.fixture
def check(tmp_path):
    def check(data, *columns, **options):
        (path := tmp_path / "t.json").write_bytes(data.encode() if isinstance(data, str) else data)
        return on_file(path, *columns or COLUMNS, **options)

    return check


def lines(run, type, field=None):
    return [sample.line for sample in one(run, type, field).samples]


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_it_gets_the_verdict_of_a_clean_file(check, name):
    data, line = SAVED[name]
    run = check(data)
    assert (faults(run), lines(run, "type", "id"), run.counts.keys()) == (FAULTS, [line], {"failed", "passed"})


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "row", ['{"id": 9, "address": {"ci', "null", "7", "[1, 2]", "[INFO] done", "Traceback:", "{'id': 9"]
)
def test_a_bad_line_fails_with_its_number_and_hides_no_other(check, row, place):
    rows = LINES.splitlines()
    run = check("\n".join([*rows[:place], row, *rows[place:]]))
    assert (faults(run), lines(run, "rows")) == (FAULTS | {"rows": 1}, [place + 1])


def test_an_array_that_was_cut_off_fails_and_its_whole_records_are_checked(check):
    assert faults(check(json.dumps([*RECORDS, RECORDS[0]], indent=2)[:-30])) == FAULTS | {"rows": 1}
    assert faults(check(json.dumps(RECORDS)[:-1])) == FAULTS | {"rows": 1}


def test_a_key_that_first_comes_late_is_still_seen(check):
    data = '{"id": 1}\n' * 5000 + '{"id": 1, "age": -1, "ssn": "x"}\n'
    run = check(data, column("id", "integer"), column("age", "integer", minimum=0))
    assert (lines(run, "minimum"), one(run, "unknown").field) == ([5001], "ssn")


def test_an_object_may_require_a_key_that_it_does_not_describe(check):
    run = check('{"o": {"a": 1}}\n{"o": {}}\n', column("o", "object") | {"logicalTypeOptions": {"required": ["a"]}})
    assert faults(run) == {"o.a required": 1}


def test_nested_keys_that_differ_only_in_case_stay_apart(check):
    twins = column("o", "object", properties=[column(name, "integer", required=True) for name in "aA"])
    assert faults(check('{"o": {"a": 1}}\n', twins)) == {"o.A required": 1}


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("SELECT count(*) FROM t WHERE address.city = 'Bonn'", 1),
        ("SELECT count(*) FROM t WHERE address->>'city' = 'Bonn'", 1),
        ("SELECT max(address.floor) FROM t", 10),
        ("SELECT count(*) FROM t WHERE len(tags) = 0", 1),
        ("SELECT count(*) FROM t WHERE list_contains(tags, 'a')", 1),
    ],
)
def test_a_rule_sees_structs_and_lists(check, query, answer):
    data = '{"address": {"city": "Bonn", "floor": 9}, "tags": []}\n'
    data += '{"address": {"city": "Ulm", "floor": 10}, "tags": ["a"]}\n'
    assert faults(check(data, of={"quality": [{"type": "sql", "query": query, "mustBe": answer}]})) == {}


def test_big_integers_stay_exact(check):
    data = "".join(f'{{"id": {2**64 + step}}}\n' for step in (0, 1, 1))
    assert faults(check(data, column("id", "integer", unique=True))) == {"id unique": 1}


def test_odd_keys_and_texts_are_read(check):
    data = '{"id": 1, "ID": -1, "": 0, "a": "\\ud83d"}\n{"id": -1, "id": 2, "a": "\\u0000\\ud83d\\ude00"}\n'
    columns = [column(name, "integer", minimum=0) for name in ("id", "ID")]
    assert broken(check(data, *columns, column("a", "string", maxLength=2))) == {"ID minimum": 1}


@pytest.mark.parametrize("data", ["", "[]", "\n"])
def test_no_records_are_an_empty_table(check, data):
    assert faults(check(data, of={"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}]})) == {"rowCount": 0}


@pytest.mark.parametrize("seed", range(30))
def test_one_bad_line_changes_no_other_verdict(check, seed):
    """With it, Python reads the file. Without it, DuckDB does."""
    chance = random.Random(seed)
    values = ["null", "1", "1.0", "1.50", "1e2", "-0", '"1"', '"é\\n"', '"\\u00e9\\n"', "true", "NaN", "[]", "[1, 1.0]"]
    values += ['{"k": 1}', '{ "k" : null }', '"2027-01-31"', '""', str(2**70), '"\\":"']
    kinds = ["", "integer", "number", "string", "boolean", "date", "array", "object"]
    columns = [column(name, chance.choice(kinds), required=True, unique=True) for name in "abc"]
    rows = ["{" + ", ".join(f'"{key}": {chance.choice(values)}' for key in "abc") + "}\n" for _ in range(12)]

    def verdicts(data):
        run = check(data, *columns)
        return {(c.field, c.type): (c.failed_number, [s.line for s in c.samples]) for c in run.checks if c.field}

    assert verdicts("".join(rows)) == verdicts("".join(rows) + "{\n")
