"""Take a change from its `done` to the target branch: commit it, check it, land it, and remove its workspace."""
