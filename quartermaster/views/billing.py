"""The warnings that an exported API key would be billed, for the agents and the brain of a home."""

from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.runtimes.billing import agent_warnings, key_warning
from quartermaster.overseer import Overseer


def brain_warning(overseer: Overseer) -> str:
    brain = overseer.config.brain
    if brain.kind not in CLI_KINDS or brain.billing:
        return ""
    return key_warning(overseer.home.coop, brain.kind, "the overseer's brain", 'billing = "{}" under [brain]')


def all_warnings(overseer: Overseer) -> list[str]:
    return list(
        filter(None, [*agent_warnings(overseer.home.coop, overseer.roster.agents.values()), brain_warning(overseer)])
    )
