"""Parse and validate the `[web]` table of quartermaster.toml."""

import re
from dataclasses import dataclass

from coop_substrate.system import toml_file

DEFAULT_PORT = 7410


@dataclass(frozen=True)
class WebSettings:
    host: str = "127.0.0.1"
    port: int | None = None
    url: str = ""
    type_into: tuple[str, ...] = ()
    tmux_socket: str = ""


def _read_host(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9.-]{1,253}|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,7}", host := toml_file.text(value)):
        raise ValueError(f"{value!r} should be an address of this machine with no port, such as 127.0.0.1.")
    return host.lower()


def _read_port(value: object) -> int:
    if (port := toml_file.count(value)) > 65535:
        raise ValueError(f"{port} is over 65535, the highest port.")
    return port


def _read_url(value: object) -> str:
    """Normalise a URL as a browser writes an origin: in lower case, with no path and no default port."""
    url = toml_file.text(value).strip().lower().removesuffix("/")
    if url and not re.fullmatch(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", url):
        raise ValueError('it should be like "https://desk.example.com", with no path and no password.')
    return url.removesuffix(":443" if url.startswith("https:") else ":80")


WEB_SETTINGS: dict[str, toml_file.Reader] = {
    "host": _read_host,
    "port": _read_port,
    "url": _read_url,
    "type_into": lambda value: tuple(toml_file.name(nick).lower() for nick in toml_file.terms(value)),
    "tmux_socket": toml_file.text,
}
