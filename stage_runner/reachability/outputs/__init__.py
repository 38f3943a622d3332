"""An audit's result in the formats that people and tools read."""
