subtasks:
- id: A
  brief: Do it.
