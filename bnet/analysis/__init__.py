"""One file for each question that is built on inference."""
