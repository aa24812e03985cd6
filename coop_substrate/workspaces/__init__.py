"""Git worktrees for the work in a project, and the git commands that take a change to its target branch."""
