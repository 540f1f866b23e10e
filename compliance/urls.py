from django.urls import path

from compliance.auditor import urls as auditor
from compliance.dashboard import urls as dashboard
from compliance.datamap import urls as datamap
from compliance.incidents import urls as incidents
from compliance.monitors import urls as monitors
from compliance.policies import urls as policies
from compliance.reports.views import show

_PARTS = (auditor, dashboard, datamap, incidents, monitors, policies)
API = {route: view for part in _PARTS for route, view in part.API.items()}
urlpatterns = [
    path("reports", show, name="reports"),
    path("reports/<name>", show, name="report"),
    *(pattern for part in _PARTS for pattern in part.urlpatterns),
]
