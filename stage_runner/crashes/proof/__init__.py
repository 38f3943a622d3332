"""The positive evidence that a crash of a generated harness needs to be called a real bug."""
