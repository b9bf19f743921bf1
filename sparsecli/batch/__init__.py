"""From recipes to tasks, and from tasks to files."""
