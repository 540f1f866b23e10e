from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contracts", "0002_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=256, unique=True)),
                ("contract_id", models.CharField(max_length=256)),
                ("ended_at", models.DateTimeField()),
                ("posted_at", models.DateTimeField(db_index=True)),
                ("posted_by", models.CharField(max_length=40)),
                ("result", models.CharField(max_length=10)),
                ("counts", models.TextField()),
                ("version", models.CharField(max_length=256)),
                ("server", models.TextField()),
                ("is_partial", models.BooleanField()),
                ("report", models.TextField()),
            ],
            options={
                "ordering": ["-ended_at", "-id"],
                "indexes": [models.Index(fields=["contract_id", "-ended_at", "-id"], name="run_by_contract")],
            },
        ),
    ]
