"""What a real lens, or a director, adds to the ideal thin lens. All of its optics are here."""
