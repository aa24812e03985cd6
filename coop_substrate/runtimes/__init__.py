"""The kinds of program that an agent can be: how each is started, briefed and read."""
