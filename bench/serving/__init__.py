"""Measures `saker serve` under load. See docs/server.md."""
