from django.urls import path

from compliance.datamap import views
from meshgov.core.web.api import Routes

API: Routes = {}
urlpatterns = [path("map", views.show, name="map")]
