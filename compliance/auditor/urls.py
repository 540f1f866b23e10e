from django.urls import path

from compliance.auditor import views
from meshgov.core.web.api import Routes

API: Routes = {}
urlpatterns = [
    path("log", views.log, name="log"),
    path("log/verify", views.verify, name="verify-log"),
    path("log/who-could-read", views.log, name="who-could-read"),
    path("log/evidence", views.log, name="evidence"),
]
