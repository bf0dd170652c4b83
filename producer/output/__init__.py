"""What the commands print: messages, summaries, the status overview and exports."""
