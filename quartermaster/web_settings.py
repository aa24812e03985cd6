"""The table [web] of quartermaster.toml."""

from dataclasses import dataclass

from coop_substrate import settings


@dataclass(frozen=True)
class WebSettings:
    host: str = "127.0.0.1"


WEB_SETTINGS: dict[str, settings.Reader] = {"host": settings.text}
