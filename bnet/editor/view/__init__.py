"""The interactive diagram: a local server, and the page that it serves."""
