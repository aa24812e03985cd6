"""Starting agents: the runner that feeds each one its messages, and the kinds of program it can run."""
