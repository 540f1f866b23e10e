"""The results of `meshgov test`, for people and for CI. Failures come first."""

from pathlib import Path

from contracts.checks.measures import Sample
from contracts.checks.results import ERROR, FAILED, PASSED, SKIPPED, WARNING, Result, Run
from meshgov.cli import output
from meshgov.cli.output import plain
from meshgov.core.errors import Invalid
from meshgov.core.words import counted, listed

_BY_SUFFIX = {".json": "json", ".xml": "junit", ".html": "html", ".htm": "html", ".txt": "text"}
_VERDICTS = {
    FAILED: "breaks its contract",
    ERROR: "could not be checked in full",
    WARNING: "breaks no promise that was checked",
    PASSED: "keeps its contract",
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _BY_SUFFIX:
        raise Invalid("unknown-format", f"The name of a report must end in {listed(_BY_SUFFIX, joint='or')}.")
    return _BY_SUFFIX[path.suffix.lower()]


def rendered(run: Run, format: str, *, verbose: bool) -> str:
    if format == "json":
        return output.as_json(run.as_json())
    return _junit(run) if format == "junit" else _page(run) if format == "html" else _text(run, verbose)


def _title(run: Run) -> str:
    return f"{run.contract_id} {run.contract_version}" + (f" on {run.server}" if run.server else "")


def _tally(run: Run) -> str:
    words = (
        counted(n, result) if result in (ERROR, WARNING) else f"{n:,} {result}" for result, n in run.counts.items()
    )
    return ", ".join(words) + (f" ({run.scope})" if run.scope else "")


def _verdict(run: Run) -> str:
    return f"The {'schema' if run.scope == 'schema only' else 'data'} {_VERDICTS[run.result]}"


def _where(check: Result) -> str:
    return f"{check.server}: " * bool(check.server) + (check.place or "the contract")


def _said(check: Result) -> str:
    """A reason says what is wrong. What is skipped, or passes, needs its promise named."""
    if check.result == PASSED:
        return check.name
    is_named = (check.result in (SKIPPED, ERROR) or check.type == "sql") and check.type != "presence"
    share = f" (of {check.total_number:,})" if check.failed_number and check.total_number else ""
    return f"{check.name}: " * is_named + check.reason + share


def _place(sample: Sample) -> str:
    steps = (sample.file, sample.line and f"line {sample.line}", sample.row and f"row {sample.row}")
    return ", ".join(str(step) for step in steps if step) or (f"key {sample.key}" if sample.key else "")


def _value(sample: Sample) -> str:
    """Quotes show the spaces that are often the fault."""
    value = sample.value
    return "" if value is None else value if value and value == value.strip() and value.isprintable() else repr(value)


def _samples(check: Result) -> list[str]:
    return [": ".join(filter(None, (_place(sample), _value(sample)))) for sample in check.samples]


def _short(text: str) -> str:
    return text if len(text) <= 108 else f"{text[:107]}…"


def _text(run: Run, verbose: bool) -> str:
    lines = []
    for check in (check for check in run.checks if verbose or check.result != PASSED):
        lines += [f"{check.result:<8} {_where(check)}: {_said(check)} [{check.type}]"]
        lines += [f"{'':<11}{sample if verbose else _short(sample)}" for sample in _samples(check)]
    lines += [f"{'note':<8} {note}" for note in run.logs]
    seconds = (run.ended - run.started).total_seconds()
    return "\n".join(
        map(plain, [*lines, *[""] * bool(lines), f"{_verdict(run)}. {_title(run)}: {_tally(run)}, in {seconds:.1f} s."])
    )


def _junit(run: Run) -> str:
    from meshgov.cli.junit import Case, document

    tags = {FAILED: "failure", ERROR: "error", SKIPPED: "skipped"}
    cases = [
        Case(
            {
                "classname": ".".join(filter(None, (run.contract_id, c.server, c.model))),
                "name": f"{c.field or c.model or ''} {c.name}".strip(),
            },
            tags.get(c.result, ""),
            c.reason,
            [f"{c.result}: {_said(c)}", *_samples(c)] if c.result != PASSED else [],
        )
        for c in run.checks
    ]
    return document(_title(run), cases)


def _page(run: Run) -> str:
    from meshgov.cli.pages import standalone

    def row(check: Result) -> dict[str, object]:
        tone = {FAILED: "bad", ERROR: "bad", WARNING: "warn", PASSED: "good"}.get(check.result, "")
        samples = [(_place(sample), _value(sample)) for sample in check.samples]
        return {"result": check.result, "tone": tone, "where": _where(check), "said": _said(check), "samples": samples}

    def rows(*results: str) -> list[dict[str, object]]:
        return [row(check) for check in run.checks if check.result in results]

    groups = [("Broken promises", rows(FAILED)), ("Could not be checked", rows(ERROR)), ("Warnings", rows(WARNING))]
    groups += [("Not checked", rows(SKIPPED))]
    context = {
        "title": _title(run),
        "verdict": _verdict(run),
        "result": row(Result("", "", None, None, run.result)),
        "tally": _tally(run),
        "time": f"{run.started.day} {run.started:%B %Y at %H:%M} UTC",
        "groups": [(heading, some, any(one["samples"] for one in some)) for heading, some in groups if some],
        "passed": rows(PASSED),
        "notes": run.logs,
    }
    return standalone("test-run.html", context)
