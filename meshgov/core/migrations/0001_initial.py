import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("id", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("email", models.CharField(max_length=254, unique=True)),
                ("name", models.CharField(default="", max_length=256)),
                ("roles", models.TextField()),
                ("is_active", models.BooleanField(default=True)),
                ("wants_mail", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "ordering": ["created_at", "email"],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
                ("location", models.TextField()),
                ("platform", models.CharField(max_length=40)),
                ("address", models.TextField()),
                ("mode", models.CharField(max_length=20)),
                ("environment", models.CharField(max_length=256)),
                ("owners", models.TextField()),
                ("team_principals", models.TextField()),
                ("user_principals", models.TextField()),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Connector",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("document", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "ordering": ["created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=256)),
                ("status", models.CharField(default="pending", max_length=20)),
                ("created_at", models.DateTimeField(db_index=True)),
                ("due_at", models.DateTimeField()),
                ("failures", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.BigIntegerField(default=0)),
                (
                    "hash",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000", max_length=64
                    ),
                ),
                ("time", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="LastPut",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("encrypted", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SignInAttempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("account", models.CharField(db_index=True, max_length=64)),
                ("address", models.CharField(db_index=True, max_length=64)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("position", models.BigIntegerField(db_index=True)),
                ("name", models.CharField(max_length=256)),
                ("type", models.CharField(max_length=256)),
                ("description", models.TextField()),
                ("labels", models.TextField()),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Told",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.CharField(max_length=256, primary_key=True, serialize=False)),
                ("encrypted_url", models.TextField()),
                ("encrypted_secret", models.TextField()),
                ("types", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("disabled_reason", models.TextField(default="")),
                ("quiet_until", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("label", models.CharField(max_length=256)),
                ("team_id", models.CharField(default="", max_length=256)),
                ("created_at", models.DateTimeField()),
                ("last_used_on", models.DateField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("outcome", models.TextField()),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="attempts", to="core.delivery"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("uuid", models.UUIDField(unique=True)),
                ("name", models.CharField(max_length=100)),
                ("resource", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=256)),
                ("time", models.DateTimeField(db_index=True)),
                ("body", models.TextField()),
                ("hash", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["position"],
                "indexes": [models.Index(fields=["subject", "resource", "position"], name="entry_by_subject")],
            },
        ),
        migrations.AddField(
            model_name="delivery",
            name="entry",
            field=models.ForeignKey(
                db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, to="core.entry"
            ),
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("purpose", models.CharField(max_length=20)),
                ("expires_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(max_length=10)),
                ("recipient", models.CharField(max_length=256)),
                ("subject", models.TextField()),
                ("text", models.TextField()),
                ("path", models.TextField()),
                ("action", models.TextField()),
                ("is_urgent", models.BooleanField()),
                ("created_at", models.DateTimeField(db_index=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("status", models.CharField(default="", max_length=10)),
                ("due_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
            options={
                "ordering": ["id"],
                "indexes": [
                    models.Index(fields=["recipient", "channel"], name="message_by_recipient"),
                    models.Index(fields=["path"], name="message_by_path"),
                    models.Index(fields=["status", "channel", "due_at"], name="message_next"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "team_id", "user_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("user_id", models.CharField(db_index=True, max_length=40)),
                ("role", models.CharField(max_length=256)),
                ("rank", models.IntegerField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to="core.team"
                    ),
                ),
            ],
            options={
                "ordering": ["rank"],
            },
        ),
        migrations.AddField(
            model_name="delivery",
            name="webhook",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="core.webhook"
            ),
        ),
        migrations.CreateModel(
            name="Work",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=40)),
                ("key", models.CharField(max_length=256)),
                ("queue", models.CharField(max_length=20)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("leased_until", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.CharField(max_length=32)),
                ("attempts", models.IntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "key"), name="work_once")],
            },
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["webhook", "status", "subject", "id"], name="delivery_next"),
        ),
    ]
