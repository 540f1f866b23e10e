from meshgov.core.apps import MeshApp


class Compliance(MeshApp):
    default = True
    name = "compliance"
    registers = (
        "incidents.projectors",
        "incidents.reactions",
        "incidents.alerts",
        "levels.support",
        "monitors.planning",
        "monitors.looking",
        "monitors.clocks",
        "monitors.scanning",
        "monitors.asking",
    )
