"""The sub-commands that need torch."""
