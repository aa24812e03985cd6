"""Warn when an exported API key would be billed in place of the owner's subscription. No key's value is shown."""

from collections.abc import Iterable

from coop_substrate.formats.names import listed
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.roster.runtime_kinds import CLI_KINDS
from coop_substrate.runtimes.program import inherited_environment


def key_warning(root: Root, cli: str, whose: str, fix: str) -> str:
    """Return a warning if this CLI would be handed an API key, else "".

    `fix` says how to set `billing`, with `{}` for the value.
    """
    inherited = inherited_environment(root)
    if not (exported := [name for name in CLI_KINDS[cli].api_keys if inherited.get(name)]):
        return ""
    return (
        f"{listed(exported)} {'is' if len(exported) == 1 else 'are'} set, so {whose} may be billed to that API key "
        f"and not to your subscription. "
        f"To withhold it: {fix.format('subscription')}. If you mean it: {fix.format('api')}."
    )


def agent_warnings(root: Root, members: Iterable[Member]) -> list[str]:
    """Return one warning for each CLI that would be handed an API key by agents whose `billing` is not set."""
    undecided: dict[str, list[str]] = {}
    for member in members:
        if member.runs_a_cli and not (member.billing or member.heir):
            undecided.setdefault(member.runtime, []).append(member.nick)
    warnings = (
        key_warning(root, cli, listed(nicks), f"qm agent set {nicks[0] if len(nicks) == 1 else 'NICK'} --billing {{}}")
        for cli, nicks in undecided.items()
    )
    return list(filter(None, warnings))
