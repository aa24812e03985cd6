"""The brains that interpret the owner's messages: plain rules, or a model with capped use of the desk's tools."""
