from django.urls import path

from compliance import views
from compliance.reports.views import show

urlpatterns = [
    path("reports", show, name="reports"),
    path("reports/<name>", show, name="report"),
    path("log", views.log, name="log"),
    path("log/verify", views.verify, name="verify-log"),
]
