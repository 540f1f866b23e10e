"""An ingestion job: a flat description of one table that is copied from a source on a schedule."""

import re

from contracts.formats.source import Source, typed
from contracts.spec.placed import Placed, line_of
from contracts.spec.spelling import respelled
from meshgov.core.values import Json, as_list, as_text, stated

_PLACE = {"source_host": "host", "source_port": "port", "source_db": "database", "source_schema": "schema"}
_FREQUENCIES = {f"ingestion_frequency_{unit}": unit for unit in ("seconds", "minutes", "hours", "days")}
_OWNERS = {"source_owner": "Source owner", "ingestion_owner": "Ingestion owner"}
_COLUMNS = ("columns", "source_columns", "schema")
_KEYS = frozenset((*_PLACE, *_FREQUENCIES, *_OWNERS, *_COLUMNS, "ingestion_jobid", "source_table", "source_type"))


def read(source: Source, value: Json) -> Placed:
    job, contract = respelled(value, _KEYS, source.report), Placed(at=value)
    contract.take_all(job, {"ingestion_jobid": "id", "version": "", "customProperties": ""})
    server = Placed({"server": "source", "type": "custom"}, at=line_of(job, "source_host"))
    server.take_all(job, _PLACE)
    if "source_type" in job:
        server.keep("serverType", job.pop("source_type"))
    if len(server) > 2:
        contract["servers"] = [server]
    columns = [column for key in _COLUMNS for column in _columns(job.pop(key, None))]
    for name in as_list(job.pop("source_table", None)) or [source.stem]:
        contract.add("schema", Placed(stated({"name": name, "properties": columns}), at=line_of(job, "source_table")))
    for key, unit in _FREQUENCIES.items():
        if key in job:
            given = job.pop(key)
            amount = int(given) if re.fullmatch("[0-9]{1,9}", as_text(given)) else given
            level = {"property": "frequency", "value": amount, "unit": unit}
            contract.add("slaProperties", Placed(level, at=line_of(job, key)))
    if members := [{"username": job.pop(key), "role": role} for key, role in _OWNERS.items() if key in job]:
        contract["team"] = {"members": members}
    contract.keep_all(job, *job)
    return contract


def _columns(given: object) -> list[object]:
    if isinstance(given, dict):
        return [
            {"name": name} | (kind if isinstance(kind, dict) else typed(as_text(kind))) for name, kind in given.items()
        ]
    return [{"name": column} if isinstance(column, str) else column for column in as_list(given)]
