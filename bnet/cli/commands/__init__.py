"""One module for each command: a thin layer over one public function."""
