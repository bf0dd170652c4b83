"""Who may use the review server: its users, the shared link, and who is signed in."""
