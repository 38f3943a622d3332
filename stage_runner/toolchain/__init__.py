"""Finds LLVM, works out how a library builds, and compiles it and its harnesses."""
