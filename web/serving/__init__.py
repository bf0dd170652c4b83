"""The server around the application: its port, connections, threads and upkeep."""
