from meshgov.core.apps import MeshApp


class Dashboard(MeshApp):
    default = True
    name = "compliance.dashboard"
    registers = ("stops",)
