from django.urls import path

from compliance.dashboard import views
from meshgov.core.web.api import Routes

API: Routes = {}
urlpatterns = [
    path("dashboard", views.dashboard, name="dashboard"),
    path("dashboard/plotly.js", views.plotly_script, name="plotly"),
]
