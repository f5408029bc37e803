"""One module for each framework, which connects it to a session once the script imports it."""
