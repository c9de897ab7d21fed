"""The MCP server behind `textgauge mcp`."""
