"""The text of a `.bn` file as a tree, and back."""
