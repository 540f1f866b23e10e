from django.urls import path

from compliance.policies import api, views
from meshgov.core.web.api import Routes

API: Routes = {
    "policies": api.Policies,
    "policies/<str:id>": api.OnePolicy,
    "policy-catalogue": api.PolicyCatalogue,
    "policy-preview": api.PolicyPreview,
}
urlpatterns = [
    path("policies", views.policies, name="policies"),
    path("new/policy", views.edit, name="new-policy"),
    path("new/policy/preview", views.preview, name="preview-policy"),
    path("policies/<id>", views.policy, name="policy"),
    path("policies/<id>/edit", views.edit, name="edit-policy"),
    path("policies/<id>/switch", views.switch, name="switch-policy"),
    path("policies/<id>/delete", views.delete, name="delete-policy"),
]
