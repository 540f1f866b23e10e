from meshgov.core.apps import MeshApp


class Compliance(MeshApp):
    default = True
    name = "compliance"
    registers = ("incidents.projectors",)
