"""Diagrams, charts and the displays for notebooks."""
