"""The web desk: a face over the six tools, for a browser and for scripts. `qm up` serves it."""
