"""Rooms that live on a chat service.

Each has an ordinary room folder on every host, whose chat-log is a copy of the service's timeline. So whatever
reads rooms needs no network, no token and no second way of reading, and a line keeps its number.

    post ──▶ outbox ──▶ link ──▶ service ──▶ link ──▶ spool ──▶ mirror ──▶ chat-log.md ──▶ read

One link for each service and host holds the token. It runs under `qm up`, `coop up` and `coop run`; without
those, a command runs it once. `routing` reads and posts through `access`. What differs between services is in
`services` and behind `transport`.
"""
