"""Tell ink from paper, and clear away what was not written: boxes, rules and tilt."""
