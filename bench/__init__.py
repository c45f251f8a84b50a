"""Measures Saker beside its peers and the machine's limits. See docs/performance.md."""
