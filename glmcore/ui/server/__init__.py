"""The web server's process: when reruns take place, and how they share its memory."""
