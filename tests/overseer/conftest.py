from support.journal import history  # noqa: F401
from support.phones import phones  # noqa: F401
from support.turns import turn_of  # noqa: F401
