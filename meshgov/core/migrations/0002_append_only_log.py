"""The head row, and the triggers that refuse to change the log."""

from typing import Any

from django.db import migrations

REFUSAL = "the event log is append-only"
# On SQLite, a later migration that rebuilds core_entry drops these, and must make them again.
SQLITE = [
    f"CREATE TRIGGER core_entry_no_{verb.lower()} BEFORE {verb} ON core_entry "
    f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    for verb in ("UPDATE", "DELETE")
] + [
    # REPLACE deletes the old row without running the trigger above.
    "CREATE TRIGGER core_entry_no_replace BEFORE INSERT ON core_entry "
    "WHEN EXISTS (SELECT 1 FROM core_entry WHERE position = NEW.position OR uuid = NEW.uuid) "
    f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
]
POSTGRESQL = [
    "CREATE FUNCTION core_entry_refuse() RETURNS trigger LANGUAGE plpgsql "
    f"AS $$ BEGIN RAISE EXCEPTION '{REFUSAL}'; END $$",
    "CREATE TRIGGER core_entry_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON core_entry "
    "FOR EACH STATEMENT EXECUTE FUNCTION core_entry_refuse()",
]


def protect(apps: Any, editor: Any) -> None:
    apps.get_model("core", "Head").objects.create()
    for statement in POSTGRESQL if editor.connection.vendor == "postgresql" else SQLITE:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    operations = [migrations.RunPython(protect)]
