from quartermaster.overseer import Overseer


def part(overseer: Overseer) -> dict[str, object]:
    return {}
