"""The operating system: files, locks, processes, the clock, and state that is kept on disk."""
