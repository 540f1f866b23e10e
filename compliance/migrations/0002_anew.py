from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("compliance", "0001_initial")]
    operations = [migrations.DeleteModel("Watch"), migrations.DeleteModel("Ticket")]
