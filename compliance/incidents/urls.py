from django.urls import path
from django.views.generic import RedirectView

from meshgov.core.web.api import Routes

API: Routes = {}
urlpatterns = [
    path("incidents", RedirectView.as_view(url="/"), name="incidents"),
    path("incidents/<id>", RedirectView.as_view(url="/"), name="incident"),
    path("monitors", RedirectView.as_view(url="/"), name="monitors"),
    path("contracts/<id>/health", RedirectView.as_view(url="/"), name="contract-health"),
]
