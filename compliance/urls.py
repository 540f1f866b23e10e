from django.urls import path

from compliance import views

urlpatterns = [
    path("log", views.log, name="log"),
    path("log/verify", views.verify, name="verify-log"),
]
