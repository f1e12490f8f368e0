"""The kinds of method, each in a folder of its own, with the protocol that they meet and their registry."""
