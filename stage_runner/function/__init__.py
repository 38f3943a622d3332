"""The `harness` kind: from one function's name to a harness that is seen to exercise it."""
