from meshgov.core.apps import MeshApp


class Agreements(MeshApp):
    default = True
    name = "agreements"
    # The gate reacts first, so that a proposal is closed before agreements move to its version.
    registers = (
        "projectors",
        "guards",
        "tasks",
        "adoption.service",
        "costs.projectors",
        "provisioning.record",
        "provisioning.brake",
        "gate.projectors",
        "gate.guard",
        "gate.reactions",
        "reactions",
        "telling.access",
        "telling.gate",
        "telling.oversight",
    )
