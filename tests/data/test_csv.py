"""CSV as programs and people save it."""

import bz2
import csv
import gzip
import io
import lzma
import random
from datetime import date

import pytest

from tests.data.helpers import broken, column, faults, on_file, one

COLUMNS = [
    column("id", "string", primaryKey=True),
    column("city", "string", enum=["Köln", "L\u2019Aquila"]),
    column("amount", "number", minimum=0, maximum=1234.5),
    column("day", "date", maximum="2027-02-13"),
    column("paid", "boolean"),
]
ROWS = [
    ["id", "city", "amount", "day", "paid"],
    ["001", "Köln", "1234.5", "2027-01-31", "true"],
    ["1", "L\u2019Aquila", "-4.5", "2027-02-13", "false"],
    ["002", "Bonn", "", "2027-02-14", ""],
]
FAULTS = {"city enum": 1, "amount minimum": 1, "day maximum": 1}


def text_of(rows=ROWS, **options):
    csv.writer(stream := io.StringIO(), **{"lineterminator": "\n"} | options).writerows(rows)
    return stream.getvalue()


def respelled(delimiter=",", **spellings):
    def cell(name, text):
        return spellings[name](text) if name in spellings and text else text

    return text_of([ROWS[0], *([*map(cell, ROWS[0], row)] for row in ROWS[1:])], delimiter=delimiter)


@pytest.fixture
def check(tmp_path):
    def check(data, *columns, **options):
        (path := tmp_path / "t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return on_file(path, *columns or COLUMNS, **options)

    return check


def lines(run, type, field=None):
    return [sample.line for sample in one(run, type, field).samples]


PLAIN = text_of()
SAVED = {
    "plain": (PLAIN, 3),
    "no last line break": (PLAIN.rstrip(), 3),
    "CRLF and a BOM": (text_of(lineterminator="\r\n").encode("utf-8-sig"), 3),
    "CR": (text_of(lineterminator="\r"), 3),
    "mixed line breaks": (PLAIN.replace("\n", "\r\n", 2), 3),
    "Windows-1252": (PLAIN.encode("cp1252"), 3),
    "one line in Windows-1252": (PLAIN.encode().replace("ö".encode(), b"\xf6"), 3),
    "UTF-16 with tabs": (text_of(delimiter="\t").encode("utf-16"), 3),
    "all quoted": (text_of(quoting=csv.QUOTE_ALL), 3),
    "bars": (text_of(delimiter="|"), 3),
    "Ctrl-A": (text_of(delimiter="\x01"), 3),
    "spaces": (text_of(delimiter=" "), 3),
    "padded bars": (PLAIN.replace(",", " | "), 3),
    "a header as a comment": ("# " + PLAIN, 3),
    "Macintosh": (text_of(lineterminator="\r").encode("mac-roman"), 3),
    "CR in Windows-1252": (text_of(lineterminator="\r").encode("cp1252"), 3),
    "a space after each comma": (PLAIN.replace(",", ", "), 3),
    "sep=": ("sep=;\n" + text_of(delimiter=";"), 4),
    "a title": ("Orders,,,,\nof January\n\n" + PLAIN, 6),
    "empty rows": (PLAIN.replace("\n", "\n\n,,,,\n"), 7),
    "a trailing separator": (PLAIN.replace("\n", ",\n"), 3),
    "Ctrl-Z": (PLAIN + "\x1a", 3),
    "another header case": (" ID ,City,AMOUNT,Day,Paid\n" + PLAIN.partition("\n")[2], 3),
    "German": (
        respelled(
            ";",
            amount=lambda text: f"{float(text):_.2f}".replace(".", ",").replace("_", "."),
            day=lambda text: ".".join(reversed(text.split("-"))),
            paid={"true": "WAHR", "false": "FALSCH"}.get,
        ),
        3,
    ),
    "American": (
        respelled(
            amount=lambda text: f"{float(text):,}" if text[0] != "-" else f"({text[1:]})",
            day=lambda text: f"{int(text[5:7])}/{int(text[8:])}/{text[:4]}",
            paid=str.upper,
        ),
        3,
    ),
    "dates at midnight": (respelled(day=lambda text: f"{text} 00:00:00"), 3),
    "gzip": (gzip.compress(PLAIN.encode("cp1252")), 3),
    "bzip2": (bz2.compress(PLAIN.encode()), 3),
    "xz": (lzma.compress(PLAIN.encode()), 3),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_it_gets_the_verdict_of_a_clean_file(check, name):
    data, line = SAVED[name]
    run = check(data)
    assert (faults(run), lines(run, "minimum"), run.counts.keys()) == (FAULTS, [line], {"failed", "passed"})


def test_what_was_detected_is_noted(check):
    said = " ".join(check(("Orders\n" + SAVED["German"][0] + ";;;;\n").encode("cp1252")).logs)
    for words in ("cp1252", "semicolons", "on line 2", "decimal comma", "31.01.2027", "wahr", "1 empty row"):
        assert words in said


@pytest.mark.parametrize("row", ["3,Köln,1,2027-01-01,true,surplus", '3,"Köln,1,2027-01-01,true', '3,"Köln"x,1,,'])
def test_a_bad_row_fails_with_its_line_and_hides_no_other(check, row):
    head, _, rest = PLAIN.partition("\n")
    run = check(f"{head}\n{row}\n{rest}")
    assert (faults(run), lines(run, "rows"), lines(run, "minimum")) == (FAULTS | {"rows": 1}, [2], [4])


@pytest.mark.parametrize("data", ['a,n\n"\\"x\\", y",1\n', 'a\tn\n"x", y\t1\n'])
def test_quotes_may_be_escaped_with_a_backslash_or_between_tabs_not_at_all(check, data):
    run = check(data, column("a", "string", enum=['"x", y']), column("n", "integer", minimum=2))
    assert faults(run) == {"n minimum": 1}


def test_a_single_column_is_not_split_at_what_its_values_hold(check):
    assert faults(check("k\na;b\nb;c\n", column("k", "string", maxLength=2))) == {"k maxLength": 2}


def test_between_semicolons_a_point_beside_small_whole_numbers_groups_thousands(check):
    columns = column("a", "number", maximum=999), column("b", "number", maximum=999)
    assert faults(check("a;b\n1.500;1.500\n250;2.250\n", *columns)) == {"a maximum": 1}


@pytest.mark.parametrize(
    "spelling",
    ["%Y%m%d", "%d%b%Y", "%A, %B %d, %Y", "%d. %m. %Y", "%Y年%m月%d日", "%b %d %Y", "%Y-%m-%d 00:00:00+01"],
)
def test_a_date_may_have_any_one_clear_spelling(check, spelling):
    days = [[date(2027, 1, day).strftime(spelling)] for day in (30, 31, 29)]
    run = check(text_of([["day"], *days, ["2027131"]]), column("day", "date", maximum="2027-01-30"))
    assert (faults(run), lines(run, "maximum")) == ({"day maximum": 1, "day type": 1}, [3])


@pytest.mark.parametrize(
    "spelling",
    [
        "1/31/2027, 1:{} PM",
        "1/31/2027 1:{}\u202fPM",
        "2027-01-31 01:{}:00 PM",
        "Sun, 31 Jan 2027 13:{}:00 GMT",
        "2027/01/31 15:{}:00+02",
        "1/31/2027 8:{}:00 AM -05:00",
        "2027-01-31T14:{}:00+01:00[Europe/Paris]",
    ],
)
def test_so_may_a_timestamp(check, spelling):
    data = text_of([["at"], [spelling.format("00")], [spelling.format("01")]])
    run = check(data, column("at", "timestamp", maximum="2027-01-31T13:00:00Z"))
    assert (faults(run), lines(run, "maximum")) == ({"at maximum": 1}, [3])


def test_a_format_may_have_optional_parts(check):
    data = "at\n2027-01-31 10:00\n2027-01-31 10:00:05\n2027-01-31\n"
    assert lines(check(data, column("at", "timestamp", format="yyyy-MM-dd HH:mm[:ss]")), "type") == [4]


def test_an_empty_cell_is_the_empty_text_of_missing_values(check):
    rule = {"metric": "missingValues", "arguments": {"missingValues": ["", "N/A"]}, "mustBe": 0}
    run = check("a,b\n,1\nN/A,1\nx,1\n", column("a", "string", quality=[rule]), column("b"))
    assert faults(run) == {"a missingValues": 2}


def test_a_file_with_none_of_the_columns_is_never_green(check):
    assert check("<html>Not found</html>\n", column("a", "string"), column("b", "integer")).result == "error"


def test_where_compares_an_untyped_column_by_value_and_keeps_rows_that_it_cannot_read(check):
    data, columns = "n,day\n9,2027-01-31\n10,soon\n10,2027-01-01\n", [column("day", "date", maximum="2026-12-31")]
    assert broken(check(data, *columns, where="n > 9")) == {"day maximum": 1, "day type": 1}
    assert broken(check(data, *columns, where="day > '2027-01-30'")) == {"day maximum": 1, "day type": 1}
    assert "No row of t meets --where." in check(data, *columns, where="n > 10").logs


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("SELECT n FROM t ORDER BY n DESC LIMIT 1", 0.2),
        ("SELECT sum(n) FROM t", 0.3),
        ("SELECT quantile_cont(n, 0.5) FROM t", 0.15),
        ("SELECT date_diff('day', min(day), max(day)) FROM t", 2),
        ("SELECT count(*) FROM t WHERE dayofweek(day) = 0", 1),
        ("SELECT max(untyped) FROM t", 10),
        ("SELECT count(*) FROM t WHERE code LIKE '0%'", 1),
    ],
)
def test_a_rule_is_in_duckdbs_sql_and_sees_values_and_not_texts(check, query, answer):
    data = "n,day,untyped,code\n0.1,2027-01-29,9,01\n0.2,2027-01-31,10,2\n,,,3\n"
    columns = column("n", "number"), column("day", "date"), column("untyped"), column("code")
    assert faults(check(data, *columns, of={"quality": [{"type": "sql", "query": query, "mustBe": answer}]})) == {}


def test_a_short_row_is_bad_only_if_it_lacks_a_required_cell(check):
    optional = check("a,b\n1\n2,3\n", column("a", "integer"), column("b", "integer"))
    required = check("a,b\n1\n2,3\n", column("a", "integer"), column("b", "integer", required=True))
    assert (optional.result, broken(required)) == ("warning", {"rows": 1})


def test_rows_that_were_sorted_above_their_header_do_not_pass_in_silence(check):
    run = check(text_of(sorted(ROWS)))
    assert (run.result, "on line 4, looks like rows" in one(run, "reading").reason) == ("warning", True)


def test_only_an_empty_cell_is_null(check):
    run = check('a,b\n"",1\n,1\nNULL,1\nNA,1\n ,1\n', column("a", "string", required=True), column("b"))
    assert lines(run, "required") == [2, 3]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("integer", ["7", "+7", " 7 ", "7.0", "7e2", "9" * 30], ["7.5", "1_0", "0x1F", "seven", "7 7", "nan"]),
        ("number", ["-.5", "1e-3", "5."], ["+-1", "1_0", "NaN", "inf", "5%", "1.2.3", "#DIV/0!"]),
        ("boolean", ["true", "FALSE", " True"], ["maybe", "2"]),
        ("date", ["2028-02-29", "2027-01-31", "2027-01-31 "], ["2027-02-29", "2027-01-31 10:00", "infinity"]),
        ("time", ["9:05", "23:59:59.5", "1:30 PM"], ["25:00", "noon"]),
        (
            "timestamp",
            ["2027-01-31T10:00:00Z", "2027-01-31 10:00:00", "2027-01-31 10:00:00.5 +01:00", "2027-01-31"],
            ["2027-01-31T25:00:00", "2027-02-30 10:00:00", "epoch", "2027-01-31T10:", "2027-01-31T10:00:0"],
        ),
    ],
)
def test_each_value_of_a_wrong_type_counts(check, kind, good, bad):
    run = check("".join(f"{text},x\n" for text in ["v", *good, *bad]), column("v", kind), column("x"))
    assert one(run, "type").failed_number == len(bad)
    assert [sample.value for sample in one(run, "type").samples] == bad[:5]


def test_a_time_is_read_in_its_own_zone_or_else_in_the_default_one(check):
    times = ["2027-01-31T11:30:00Z", "2027-01-31T12:30:00", "2027-01-31 13:30+02", "2027-01-31T06:30:00-05:00"]
    same = {"minimum": "2027-01-31T11:30:00Z", "maximum": "2027-01-31T11:30:00Z"}
    assert faults(check("\n".join(["at", *times]), column("at", "timestamp", defaultTimezone="CET", **same))) == {}
    assert lines(check("\n".join(["at", *times]), column("at", "timestamp", **same)), "maximum") == [3]


def test_an_ambiguous_date_order_is_said_and_not_guessed(check):
    data, limit = "day\n01/02/2027\n03/04/2027\n", {"maximum": "2027-03-31"}
    run = check(data, column("day", "date", **limit))
    assert (run.result, one(run, "maximum").result) == ("warning", "skipped")
    assert "ambiguous" in one(run, "reading").reason
    assert faults(check(data, column("day", "date", format="dd/MM/yyyy", maximum="31/03/2027"))) == {"day maximum": 1}


def test_the_last_of_many_rows_can_settle_how_all_are_read(check):
    rows = "day,n\n" + '01/02/2027,"1,500"\n' * 3000 + '13/01/2027,"1,5"\n'
    run = check(rows, column("day", "date", minimum="2027-02-01"), column("n", "number", maximum=2))
    assert (faults(run), lines(run, "minimum")) == ({"day minimum": 1}, [3002])


def test_two_equal_names_are_an_error(check):
    assert one(check("a,A \n1,2\n", column("a ", "integer")), "presence", "a ").result == "error"


def test_a_big_cell_is_read_and_its_sample_is_cut(check):
    (sample,) = one(check(f"a\n{'x' * 3_000_000}\n", column("a", "string", maxLength=9)), "maxLength").samples
    assert (sample.line, len(sample.value)) == (2, 200)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "t.csv is empty"),
        (b"PK\x03\x04\x00\x00", "t.csv is a workbook"),
        (gzip.compress(PLAIN.encode())[:-12], "Cannot read"),
    ],
)
def test_a_file_that_cannot_be_read_is_an_error(check, data, said):
    run = check(data)
    assert (run.result, said in run.checks[0].reason) == ("error", True)


def test_files_may_differ_in_their_columns_and_in_how_they_were_saved(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n-1,y\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress("B;A\n\nz;-2\nx;1\n".encode("utf-16")))
    run = on_file(tmp_path, column("a", "integer", minimum=0), column("b", "string", unique=True))
    places = [(sample.file.rpartition("/")[2], sample.line) for sample in one(run, "minimum").samples]
    assert (faults(run), places) == ({"a minimum": 2, "b unique": 1}, [("1.csv", 3), ("2.csv.gz", 3)])


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_lines_hold_among_any_mix_of_awkward_rows(check, seed):
    chance = random.Random(seed)
    mark, end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n"])
    odd = chance.sample(["blank", "separators", "long", "broken"], chance.randint(0, 2))
    texts = chance.sample(["x", "é", " ", '"', mark, end, "\\", "'", "#", "😀"], 4)
    data, wanted = f"n{mark}note{end}", {"minimum": [], "maxLength": [], "rows": []}
    for _ in range(chance.randint(5, 30)):
        line, kind = data.count("\n") + 1, chance.choice(["good"] * 6 + odd)
        if kind == "good":
            n, note = chance.randint(-2, 9), "".join(chance.choices(texts, k=chance.randint(0, 4)))
            data += text_of([[n, note]], delimiter=mark, lineterminator=end)
            wanted["minimum"] += [line] * (n < 0)
            wanted["maxLength"] += [line] * (len(note) > 3)
        else:
            data += {"blank": "", "separators": mark, "long": mark.join("123"), "broken": f'1{mark}"a"b"'}[kind] + end
            wanted["rows"] += [line] * (kind in ("long", "broken"))
    encoded = data.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
    run = check(encoded, column("n", "integer", minimum=0), column("note", "string", maxLength=3))
    assert {type: (one(run, type).failed_number, lines(run, type)) for type in wanted} == {
        type: (len(found), found[:5]) for type, found in wanted.items()
    }
