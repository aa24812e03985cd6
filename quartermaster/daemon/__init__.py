"""`qm up`: the process that keeps the tick, the desk and the launched agents running."""
