"""The sub-commands that need neither Blender nor torch."""
