"""Reading an agent's lineage."""


def lineage(world, nick, name=""):
    return world.path / "coop/homes" / nick.lower() / "lineage" / name
