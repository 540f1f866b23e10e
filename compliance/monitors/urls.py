from django.urls import path

from compliance.monitors import api, views
from meshgov.core.web.api import Routes

API: Routes = {"monitors": api.Monitors, "datacontracts/<str:id>/test": api.Scan}
urlpatterns = [
    path("monitors", views.monitors, name="monitors"),
    path("contracts/<id>/health", views.health, name="contract-health"),
    path("contracts/<id>/scan", views.scan, name="scan"),
]
