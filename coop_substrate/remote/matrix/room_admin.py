"""Create a Matrix room that the overseer can read, and invite people to one."""

import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import format_duration
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.matrix.content import CREATED_FOR, field
from coop_substrate.remote.matrix.timeline import API, room_path

# By default Synapse lets an account create one room a minute, after its first ten.
MOST_WAIT_SECONDS = 120.0
_ADMINISTRATOR = 100
# From version 12 a room's creator has all power, and may not be named among its power levels.
_VERSIONS_THAT_LIST_THE_CREATOR = tuple(map(str, range(1, 12)))


def _call(caller: HttpClient, method: str, path: str, body: object = None) -> Any:
    """Make a call, waiting out a rate limit unless that would take too long."""
    deadline = time.monotonic() + MOST_WAIT_SECONDS
    while True:
        try:
            return caller.json(method, path, json=body)
        except Refusal as refusal:
            asked = refusal.details.get("retry_after_seconds")
            seconds = max(asked, 0.1) if isinstance(asked, float) else 5.0
            if refusal.code != "rate_limited":
                raise
            if time.monotonic() + seconds > deadline:
                wait = format_duration(timedelta(seconds=seconds))
                raise Refusal(refusal.code, f"{refusal.reason} It asks for a wait of {wait}.") from None
        time.sleep(seconds)


def create_room(caller: HttpClient, account: Account, name: str, owner: str, agents: list[str]) -> str:
    """Create a private room, invite `owner` as an administrator and `agents` as members, and return its id.

    The invitations go with the creation. Sent singly, Synapse by default allows five to one person, and then one
    every five minutes.
    """
    capabilities = field(_call(caller, "GET", f"{API}/capabilities"), "capabilities", dict)
    version = field(field(capabilities, "m.room_versions", dict), "default", str) or "1"
    administrators = [owner, account.address(account.nick)] if version in _VERSIONS_THAT_LIST_THE_CREATOR else [owner]
    asked = {
        "name": name,
        "preset": "private_chat",
        "invite": [owner, *agents],
        "creation_content": {CREATED_FOR: owner},
        "power_level_content_override": {"users": dict.fromkeys(administrators, _ADMINISTRATOR)},
    }
    if not (id := field(_call(caller, "POST", f"{API}/createRoom", asked), "room_id", str)):
        raise caller.garbled()
    if not any(field(event, "type", str) == "m.room.encryption" for event in _state(caller, id)):
        return str(id)
    with suppress(Refusal):  # A link passes it over in any case.
        _call(caller, "POST", f"{room_path(id)}/leave", {})
    raise Refusal(
        "room_encrypted",
        f"{account.title} at {account.url} encrypts every new private room, so {name} can't be used: decline its "
        "invitation. Ask the administrator about encryption_enabled_by_default_for_room_type, or use another server.",
    )


def invite(caller: HttpClient, id: str, addresses: list[str]) -> list[str]:
    """Invite those of `addresses` who are neither in a room nor invited to it, and return them."""
    present = {
        field(event, "state_key", str)
        for event in _state(caller, id)
        if field(event, "type", str) == "m.room.member"
        and field(field(event, "content", dict), "membership", str) in ("join", "invite")
    }
    absent = [address for address in addresses if address not in present]
    for address in absent:
        try:
            _call(caller, "POST", f"{room_path(id)}/invite", {"user_id": address})
        except Refusal as refusal:
            raise Refusal(refusal.code, f"{address} could not be invited. {refusal.reason}") from None
    return absent


def _state(caller: HttpClient, id: str) -> list[object]:
    if not isinstance(events := _call(caller, "GET", f"{room_path(id)}/state"), list):
        raise caller.garbled()
    return events
