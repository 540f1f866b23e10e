from meshgov.core.apps import MeshApp


class Agreements(MeshApp):
    default = True
    name = "agreements"
    # The gate reacts first, so that a proposal is closed before agreements move to its version.
    registers = ("projectors", "guards", "tasks", "gate.projectors", "gate.guard", "gate.reactions", "reactions")
