"""A task's harnesses, packed for continuous fuzzing elsewhere."""
