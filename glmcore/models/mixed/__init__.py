"""Models whose intercepts or slopes vary between groups."""
