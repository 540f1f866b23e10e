"""Takes the values of confidential and restricted columns out of a run, before it leaves this machine."""

from dataclasses import replace

from contracts.checks.results import Result, Run
from contracts.spec.classification import INTERNAL, above
from contracts.spec.model import Contract
from meshgov.core.names import split

MASK = "***"


def masked(run: Run, contract: Contract) -> Run:
    """A row's key goes too, and so does a row that could not be parsed: it may hold any column."""
    labels = {(f.table.name, ".".join(split(f.path)[1:])): f.column.level for f in contract.everything}
    harmless = {place for place, level in labels.items() if not above(level, INTERNAL)}

    def without_values(check: Result) -> Result:
        label = check.field or ""
        parts = [label] if (check.model, label) in labels else label.split(",")
        is_shown = all((check.model, part) in harmless for part in parts)
        samples = (s._replace(key=None, value=s.value if is_shown else s.value and MASK) for s in check.samples)
        return replace(check, samples=tuple(samples), reason=check.reason[:2000], name=check.name[:2000])

    return replace(run, checks=list(map(without_values, run.checks)), logs=[line[:2000] for line in run.logs[:1000]])
