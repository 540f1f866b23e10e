"""Removes measurements and expired credentials. The log is never touched."""

from datetime import datetime, timedelta

from django.contrib.sessions.models import Session

from meshgov.core.messages.models import Message
from meshgov.core.people.models import Link, SignInAttempt
from meshgov.core.webhooks.models import Delivery
from meshgov.core.work import schedule

KEEP_DELIVERIES, KEEP_MESSAGES = timedelta(days=30), timedelta(days=90)


@schedule.handler("retention", queue=schedule.SLOW, on_start=lambda: [""])
def prune(_: str, now: datetime) -> datetime:
    old = Delivery.objects.filter(created_at__lt=now - KEEP_DELIVERIES)
    old.exclude(status=Delivery.PENDING, webhook__disabled_reason="").delete()
    Message.objects.filter(created_at__lt=now - KEEP_MESSAGES).exclude(status=Message.PENDING).delete()
    SignInAttempt.objects.filter(at__lt=now - timedelta(days=1)).delete()
    Link.objects.filter(expires_at__lt=now).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    return now + timedelta(hours=6)
