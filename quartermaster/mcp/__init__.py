"""The MCP face of the six tools."""
