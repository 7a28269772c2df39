"""Procedural scenes as plain data. Nothing here imports bpy."""
