"""The kinds of program that can be an agent: how each is started, and how its output is read."""
