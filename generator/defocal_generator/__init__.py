"""Procedural scenes and the datasets rendered from them. Needs only bpy and numpy."""
