"""One graph per kind of task. Decides what runs next; does no I/O."""
