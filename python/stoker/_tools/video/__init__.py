"""What the commands do for video, where they work on whole files and not on clips."""
