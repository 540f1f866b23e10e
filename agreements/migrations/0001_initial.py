import django.db.models.deletion
import django_fsm
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Adoption",
            fields=[
                ("connection_id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("user_id", models.CharField(max_length=40)),
                ("schemas", models.TextField()),
                ("done", models.IntegerField(default=0)),
                ("total", models.IntegerField(default=0)),
                ("summary", models.TextField(default="")),
                ("problems", models.TextField()),
                ("finished_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("connection_id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
                ("waiting", models.TextField()),
                ("confirmed", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Leftover",
            fields=[
                ("agreement_position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("connection_id", models.CharField(db_index=True, max_length=256)),
                ("grants", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Login",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "connection_id", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("connection_id", models.CharField(max_length=256)),
                ("name", models.TextField()),
                ("acts_as", models.TextField()),
                ("digest", models.CharField(max_length=64)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Pass",
            fields=[
                ("connection_id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("asked", models.BigIntegerField(default=0)),
                ("answered", models.BigIntegerField(default=0)),
                ("finished_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                ("principals", models.TextField()),
                ("observed_at", models.DateTimeField(null=True)),
                ("fingerprint", models.CharField(default="", max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField(db_index=True)),
                ("contract_id", models.CharField(db_index=True, max_length=256)),
                ("state", django_fsm.FSMField(default="open", max_length=50, protected=True)),
                ("revision", models.IntegerField()),
                ("version", models.CharField(max_length=256)),
                ("base_version", models.CharField(max_length=256)),
                ("reason", models.TextField()),
                ("candidate", models.TextField()),
                ("findings", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("created_by", models.CharField(max_length=40)),
                ("closed_at", models.DateTimeField(null=True)),
                ("closing_reason", models.TextField(default="")),
            ],
            options={
                "ordering": ["position"],
            },
            bases=(django_fsm.ConcurrentTransitionMixin, models.Model),
        ),
        migrations.CreateModel(
            name="Agreement",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("id", models.CharField(max_length=256)),
                ("generation", models.IntegerField()),
                ("created_at", models.DateTimeField()),
                ("changed_at", models.DateTimeField()),
                ("last_position", models.BigIntegerField()),
                ("deleted", models.BooleanField(default=False)),
                ("state", django_fsm.FSMField(db_index=True, default="requested", max_length=50, protected=True)),
                ("revision", models.IntegerField()),
                ("deal", models.TextField()),
                ("basis", models.TextField()),
                ("labels", models.TextField()),
                ("requesters", models.TextField()),
                ("approvals", models.TextField()),
                ("inherited", models.BooleanField(default=False)),
                ("takes_over", models.BooleanField(default=False)),
                ("vouched_principal", models.CharField(default="", max_length=256)),
                ("replaces", models.CharField(db_index=True, default="", max_length=256)),
                ("replaces_generation", models.IntegerField(null=True)),
                ("replaced_by", models.CharField(default="", max_length=256)),
                ("end_cause", models.CharField(default="", max_length=30)),
                ("active", models.BooleanField(default=False)),
                ("starts_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(db_index=True, null=True)),
                ("reassess_on", models.DateField(null=True)),
                ("ceiling", models.CharField(default="", max_length=20)),
                ("role", models.CharField(db_index=True, max_length=63)),
                ("provisioning", models.TextField(null=True)),
                ("provisioning_status", models.CharField(default="", max_length=30)),
                ("product_id", models.CharField(db_index=True, max_length=256)),
                ("port", models.CharField(max_length=256)),
                ("provider_team", models.CharField(db_index=True, max_length=256)),
                ("contract_id", models.CharField(db_index=True, max_length=256)),
                ("address", models.TextField()),
                ("consumer_team", models.CharField(db_index=True, max_length=256)),
                ("consumer_product", models.CharField(db_index=True, max_length=256)),
                ("consumer_user", models.CharField(db_index=True, max_length=256)),
                ("principal", models.CharField(max_length=256)),
                ("needs", models.CharField(max_length=60)),
            ],
            options={
                "ordering": ["position"],
                "constraints": [models.UniqueConstraint(fields=("id", "generation"), name="agreement_once")],
            },
            bases=(django_fsm.ConcurrentTransitionMixin, models.Model),
        ),
        migrations.CreateModel(
            name="Charge",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("price", models.TextField()),
                ("provider_team", models.CharField(max_length=256)),
                ("consumer_team", models.CharField(max_length=256)),
                ("consumer_user", models.CharField(max_length=256)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField(null=True)),
                ("is_continuation", models.BooleanField()),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="charges", to="agreements.agreement"
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Override",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "position", "agreement_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("version", models.CharField(max_length=256)),
                ("base_version", models.CharField(max_length=256)),
                ("reason", models.TextField()),
                ("findings", models.TextField()),
                ("at", models.DateTimeField(db_index=True)),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="overrides", to="agreements.agreement"
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Readable",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "connection_id",
                        "login",
                        "schema",
                        "table",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("connection_id", models.CharField(max_length=256)),
                ("login", models.TextField()),
                ("schema", models.TextField()),
                ("table", models.TextField()),
                ("read", models.TextField()),
                ("standing", models.CharField(max_length=20)),
            ],
            options={
                "indexes": [models.Index(fields=["connection_id", "table"], name="readable_by_table")],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("announced", models.TextField()),
                ("answer", models.CharField(default="", max_length=10)),
                ("reason", models.TextField(default="")),
                ("answered_by", models.CharField(default="", max_length=40)),
                ("answered_at", models.DateTimeField(null=True)),
                ("answered_position", models.BigIntegerField(default=0)),
                (
                    "agreement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notices", to="agreements.agreement"
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notices", to="agreements.proposal"
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
                "constraints": [models.UniqueConstraint(fields=("proposal", "agreement"), name="one_notice")],
            },
        ),
    ]
