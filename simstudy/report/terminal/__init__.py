"""What is printed. It is plain text, so it reads the same when piped."""
