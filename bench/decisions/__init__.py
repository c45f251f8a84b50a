"""Measures decisions on public data. See docs/decisions.md and docs/profiles.md."""
