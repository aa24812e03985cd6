"""Reading agents' task and mail folders."""


def files(world, pattern="*/issues/*/*"):
    return sorted(str(path.relative_to(world.path / "coop/mail")) for path in (world.path / "coop/mail").glob(pattern))


def text_of(world, path):
    return (world.path / "coop/mail" / path).read_text()
