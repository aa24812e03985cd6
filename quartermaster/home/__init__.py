"""A home: where its files lie, the owner's settings, and creating one."""
