"""The audit as one HTML file that needs nothing beside it."""

from agreements.provisioning.audit import Audit
from agreements.provisioning.readers import Reader
from meshgov.cli.pages import standalone
from meshgov.core.words import counted, in_a_row, listed


def _row(reader: Reader) -> dict[str, object]:
    personal = reader.personal
    return {
        "principal": reader.principal,
        "personal": personal,
        "others": in_a_row((column for column in reader.columns if column not in personal), 40),
        "via": reader.via,
    }


def page(audit: Audit) -> str:
    by_table: dict[str, list[Reader]] = {}
    for reader in audit.telling:
        by_table.setdefault(reader.label, []).append(reader)
    context = {
        "audit": audit,
        "time": f"{audit.time.day} {audit.time:%B %Y at %H:%M} UTC",
        "scope": counted(audit.table_count, "table") + (f" in {listed(audit.schemas)}" if audit.schemas else ""),
        "exposure": [
            (
                login,
                in_a_row((r.label for r in rows), 8),
                listed(sorted({w.words for r in rows for w in r.ways}), most=3),
            )
            for login, rows in audit.exposure().items()
        ],
        "tables": [
            (label, in_a_row(rows[0].personal_behind), list(map(_row, rows))) for label, rows in by_table.items()
        ],
    }
    return standalone("audit.html", context)
