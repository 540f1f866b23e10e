"""Files, names and durations. None of this needs Django."""

import json
import random

import pytest

from contracts.spec.reading import read, to_yaml
from meshgov.core import names
from meshgov.core.durations import Duration
from meshgov.core.errors import MeshError

VALUE = {"name": "Größe €", "text": "two\nlines\n", "list": [1, 2.5, True, None]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [to_yaml(VALUE), json.dumps(VALUE, indent="\t", ensure_ascii=False)])
def test_a_file_reads_the_same_however_it_was_saved(text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)) == VALUE


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "a: [NO, on, 2024-01-31, 01234, 1:30, 1e3, ~]",
            {"a": ["NO", "on", "2024-01-31", "01234", "1:30", 1000.0, None]},
        ),
        ("version: 1.10", {"version": "1.10"}),
        ("a: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}", {"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}),
        ("---\na: 1\n---\n", {"a": 1}),
        ("```yaml\na: 1\n```\n", {"a": 1}),
        ('{"a": "\\ud83d\\ude00"}', {"a": "😀"}),
        ("{\u201ca\u201d: 1}", {"a": 1}),
        ('\u201c{a: "x",\nb: 2};\u201d', {"a": "x", "b": 2}),
        ('// note\n{"a": "http://x // y", /* why */\n"b": [2,], // end\n}', {"a": "http://x // y", "b": [2]}),
        ('{"version": 1.10}', {"version": "1.10"}),
    ],
)
def test_yaml_follows_the_rules_of_1_2(text, value):
    assert read(text.encode()) == value


LAUGHS = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\nb: 2\na: 3", "Line 3: the key a is given twice"),
        ('{"a": 1,\n"a": 2}', "Line 2: the key a is given twice"),
        ("a:\n\tb: 1", "not tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a: 1\n<<<<<<< HEAD\nb: 2", "unfinished merge"),
        ("a: 1\n---\nb: 2", "Line 3: a second document"),
        ("a: &x [*x]", "or to itself"),
        pytest.param("[" * 70 + "]" * 70, "64 levels", id="deep"),
        pytest.param("[" * 100_000, "nest", id="deeper"),
        pytest.param(LAUGHS, "aliases expand", id="aliases"),
        pytest.param("#" * (10 * 2**20 + 1), "at most 10 MB", id="large"),
        ('{"a": NaN}', "must be finite"),
        ('a: "\\0"', "NUL"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, words):
    with pytest.raises(MeshError, match=words):
        read(text.encode())


def test_random_text_survives_yaml_and_paths():
    pieces = [
        '"',
        "'",
        ".",
        ",",
        " ",
        "\n",
        "#",
        ": ",
        "-",
        "1",
        "e",
        "0",
        "no",
        "null",
        "~",
        "ü",
        "<<",
        "*",
        "\x85",
        "\u2028",
    ]
    generator = random.Random(1)
    for _ in range(2000):
        steps = ["".join(generator.choices(pieces, k=generator.randint(1, 4))) for _ in range(3)]
        assert names.split(names.join(*steps)) == tuple(steps)
        assert read(to_yaml({steps[0]: steps}).encode()) == {steps[0]: steps}


def test_only_the_star_is_special_in_a_pattern():
    assert [names.fits("sales_eu", p) for p in ("sales*", "*_eu", "s*e*u", "*", "sales", "sales?eu", "sales_eu*u")] == [
        True
    ] * 4 + [False] * 3


def test_equal_durations_are_equal():
    assert Duration.parse("P1Y1W") == Duration.parse("P12M6DT24H") != Duration.parse("P372D")
    assert str(Duration.parse("P14MT90S")) == "1 year, 2 months, 1 minute and 30 seconds"
    for text in ("P", "PT", "P1H", "-P1D", "P1.5D", "P1D\n"):
        with pytest.raises(ValueError, match="ISO 8601"):
            Duration.parse(text)
