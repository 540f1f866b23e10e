from django.urls import path

from contracts.runs import views as runs
from contracts.views import browse, compare, downloads, edit, editor, handover

urlpatterns = [
    path("", browse.catalog, name="catalog"),
    path("new/product", edit.product, name="new-product"),
    path("products/<id>", browse.product, name="product"),
    path("products/<id>/edit", edit.product, name="edit-product"),
    path("products/<id>/handover", handover.hand_over, name="hand-over"),
    path("products/<id>/delete", edit.delete_product, name="delete-product"),
    path("contracts", browse.contracts, name="contracts"),
    path("new/contract", edit.contract, name="new-contract"),
    path("new/contract/source", editor.editor, name="new-contract-source"),
    path("contracts/<id>", browse.contract, name="contract"),
    path("contracts/<id>/download", downloads.download, name="download-contract"),
    path("contracts/<id>/compare", compare.compare, name="compare"),
    path("contracts/<id>/edit", edit.contract, name="edit-contract"),
    path("contracts/<id>/source", editor.editor, name="contract-source"),
    path("contracts/<id>/declassify", edit.declassify, name="declassify"),
    path("contracts/<id>/delete", edit.delete_contract, name="delete-contract"),
    path("contracts/<id>/runs", runs.runs, name="runs"),
    path("runs/<id>", runs.run, name="run"),
]
