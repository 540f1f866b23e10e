from django.urls import path

from compliance.datamap import api, views
from meshgov.core.web.api import Routes

API: Routes = {"map": api.Map}
urlpatterns = [path("map", views.show, name="map")]
