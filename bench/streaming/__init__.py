"""Experts that stream from disk: python -m bench.streaming."""
