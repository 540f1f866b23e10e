from django.urls import path

from compliance.incidents import api, views
from meshgov.core.web.api import Routes

API: Routes = {
    "incidents": api.Incidents,
    "incidents/<str:id>": api.OneIncident,
    "incidents/<str:id>/<str:action>": api.IncidentAction,
}
urlpatterns = [
    path("incidents", views.incidents, name="incidents"),
    path("incidents/<id>", views.incident, name="incident"),
    path("incidents/<id>/close", views.close, name="close-incident"),
]
