"""The sub-commands that need Blender or its datasets."""
