"""Source-level coverage for each input, the frontier that it leaves, and seeds and words aimed at that frontier."""
