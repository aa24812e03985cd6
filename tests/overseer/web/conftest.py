from support.browser import chromium, page  # noqa: F401
from support.tmux import tmux  # noqa: F401
from support.web_client import desk  # noqa: F401
