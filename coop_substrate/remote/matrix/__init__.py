"""The transport for Matrix."""
