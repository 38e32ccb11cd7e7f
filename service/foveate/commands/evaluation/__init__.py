"""What `evaluate` and `teach` share: a model's answers, their scores, and the files they go to."""
