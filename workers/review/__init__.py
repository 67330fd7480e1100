"""How finished work is judged: the gates that it must pass, verdicts, and the proof of a whole job."""
