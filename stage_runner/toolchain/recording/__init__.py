"""Learning how a build compiles its sources, by standing in for its compiler."""
