"""What the post knows of codes: which exist (the directory) and where each goes (the plan)."""
