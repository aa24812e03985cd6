"""The `qm` command: a thin face over the tools. Each command imports what it needs when it runs."""
