"""Remembers the last PUT of each resource, so that a pipeline which sends it again undoes nothing."""

import hmac
import json

from django.db import models

from meshgov.core import crypto


class LastPut(models.Model):
    name = models.CharField(primary_key=True, max_length=300)
    digest = models.CharField(max_length=64)


def repeats(resource: str, id: str, body: object) -> bool:
    """Whether this body is the last one accepted. If not, it becomes so when the command commits."""
    # Keyed, since a body may hold a password that a plain hash would let someone guess.
    digest = hmac.new(crypto.derived_key("puts"), json.dumps(body, sort_keys=True).encode(), "sha256").hexdigest()
    if LastPut.objects.filter(name=f"{resource}/{id}", digest=digest).exists():
        return True
    LastPut(f"{resource}/{id}", digest).save()
    return False


def forget(resource: str, id: str) -> None:
    LastPut.objects.filter(name=f"{resource}/{id}").delete()
