"""The web desk: an HTTP interface to the six tools, for browsers and scripts. `qm up` serves it."""
