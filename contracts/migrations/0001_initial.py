import django.db.models.deletion
import django_fsm
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Classification",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("level", models.CharField(max_length=20)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Contract",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField(db_index=True)),
                ("team_id", models.CharField(db_index=True, max_length=256)),
                ("name", models.TextField()),
                ("state", django_fsm.FSMField(default="draft", max_length=50, protected=True)),
            ],
            options={
                "ordering": ["position"],
            },
            bases=(django_fsm.ConcurrentTransitionMixin, models.Model),
        ),
        migrations.CreateModel(
            name="Product",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField(db_index=True)),
                ("team_id", models.CharField(db_index=True, max_length=256)),
                ("name", models.CharField(max_length=256)),
                ("status", models.CharField(max_length=256)),
                ("description", models.TextField()),
                ("tags", models.TextField()),
                ("document", models.TextField()),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="DescribedTable",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "contract_id", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=256)),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="described", to="contracts.contract"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Port",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "product_id", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=256)),
                ("rank", models.IntegerField()),
                ("description", models.TextField()),
                ("contract_id", models.CharField(db_index=True, max_length=256)),
                ("server", models.TextField()),
                ("auto_approve", models.BooleanField()),
                (
                    "product",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="ports", to="contracts.product"
                    ),
                ),
            ],
            options={
                "ordering": ["rank"],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("number", models.CharField(max_length=256)),
                ("status", models.CharField(max_length=20)),
                ("document", models.TextField()),
                ("odcs", models.TextField(null=True)),
                ("saved_at", models.DateTimeField()),
                ("saved_by", models.CharField(max_length=40)),
                (
                    "contract",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="contracts.contract"
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.AddField(
            model_name="contract",
            name="current",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="contracts.version",
            ),
        ),
    ]
