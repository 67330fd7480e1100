"""What a job leaves for people to read: its output folder and its HTML report."""
