"""What a job leaves for people: its status, its change, its output folder and its HTML report."""
