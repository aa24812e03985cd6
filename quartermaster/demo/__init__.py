"""`qm demo`: a guided run, and the small programs that play its agents."""
