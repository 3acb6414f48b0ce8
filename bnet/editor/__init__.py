"""Tools for writing models: the formatter, the language server and the viewer."""
