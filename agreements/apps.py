from meshgov.core.apps import MeshApp


class Agreements(MeshApp):
    default = True
    name = "agreements"
    registers = ("projectors", "guards", "reactions", "tasks", "gate.projectors", "gate.guard", "gate.reactions")
