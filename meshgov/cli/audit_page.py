"""The audit as one HTML file that needs nothing beside it."""

from itertools import groupby

from django.template import Context, Engine

from agreements.provisioning.audit import Audit
from agreements.provisioning.readers import Reader
from meshgov import config
from meshgov.core.words import counted, listed


def _row(reader: Reader) -> dict[str, object]:
    personal = reader.personal
    return {
        "principal": reader.principal,
        "personal": personal,
        "others": listed((column for column in reader.columns if column not in personal), most=12),
        "behind": listed(reader.personal_behind),
        "via": reader.via,
        "standing": reader.standing,
    }


def page(audit: Audit) -> str:
    rank = {label: at for at, label in enumerate(dict.fromkeys(reader.label for reader in audit.telling))}
    by_table = groupby(sorted(audit.telling, key=lambda reader: rank[reader.label]), key=lambda reader: reader.label)
    context = {
        "audit": audit,
        "time": f"{audit.time.day} {audit.time:%B %Y at %H:%M} UTC",
        "scope": counted(audit.table_count, "table") + (f" in {listed(audit.schemas)}" if audit.schemas else ""),
        "exposure": [
            (login, listed((reader.label for reader in rows), most=8), listed({r.via: 0 for r in rows}, most=3))
            for login, rows in audit.exposure().items()
        ],
        "tables": [(label, list(map(_row, rows))) for label, rows in by_table],
        "style": (config.PAGES / "static" / "meshgov.css").read_text(encoding="utf-8"),
    }
    return Engine(dirs=[str(config.PAGES)]).get_template("audit.html").render(Context(context))
