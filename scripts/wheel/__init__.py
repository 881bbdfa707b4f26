"""Builds the portable wheel. See docs/install.md."""
