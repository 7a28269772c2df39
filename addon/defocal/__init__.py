"""Neural depth of field: render sharp, choose focus and aperture afterwards."""
