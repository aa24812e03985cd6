from support.sandboxes import walled  # noqa: F401
