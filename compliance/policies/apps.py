from meshgov.core.apps import MeshApp


class Policies(MeshApp):
    default = True
    name = "compliance.policies"
    registers = ("projectors", "guards")
