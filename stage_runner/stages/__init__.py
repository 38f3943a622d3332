"""One thin module per stage, each with `run(context, params)`."""
