"""Find out where an agent's score came from."""
