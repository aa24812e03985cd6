"""What the tests share: homes to act in, stand-ins for outside programs, and fixtures."""
