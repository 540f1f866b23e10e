from meshgov.core.apps import MeshApp


class Contracts(MeshApp):
    default = True
    name = "contracts"
    registers = ("projectors", "guards", "commands.handover", "search", "runs.commands")
