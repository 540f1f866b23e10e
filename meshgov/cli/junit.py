"""JUnit's XML, which most CI systems show as a list of tests."""

from typing import NamedTuple
from xml.etree import ElementTree

from meshgov.cli.output import plain


class Case(NamedTuple):
    names: dict[str, str]
    # `failure`, `error`, `skipped`, or nothing for one that passes.
    outcome: str
    message: str
    lines: list[str]


def document(title: str, cases: list[Case]) -> str:
    outcomes = [case.outcome for case in cases]
    counts = {
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "tests": str(len(cases)),
    }
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        suites, "testsuite", counts | {"name": plain(title), "skipped": str(outcomes.count("skipped"))}
    )
    for case in cases:
        node = ElementTree.SubElement(suite, "testcase", {key: plain(name) for key, name in case.names.items()})
        if case.outcome or case.lines:
            detail = ElementTree.SubElement(
                node, case.outcome or "system-out", {"message": plain(case.message)} if case.outcome else {}
            )
            detail.text = "\n".join(map(plain, case.lines))
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, encoding="unicode")
