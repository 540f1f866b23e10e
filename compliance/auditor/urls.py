from django.urls import path

from compliance.auditor import api, views
from meshgov.core.web.api import Routes

API: Routes = {
    "trail": api.Trail,
    "who-could-read": api.WhoCouldRead,
    "evidence": api.Evidence,
    "checkpoint": api.SignedCheckpoint,
}
urlpatterns = [
    path("log", views.log, name="log"),
    path("log/verify", views.verify, name="verify-log"),
    path("log/who-could-read", views.who_could_read, name="who-could-read"),
    path("log/evidence", views.evidence, name="evidence"),
    path("log/checkpoint", views.checkpoint, name="checkpoint"),
]
