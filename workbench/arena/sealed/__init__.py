"""Running an agent where it can reach nothing but its own files and its pipes."""
