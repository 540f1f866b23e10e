from django.urls import URLPattern

from meshgov.core.web.api import Routes

API: Routes = {}
urlpatterns: list[URLPattern] = []
