#error This tool does not compile, and the library does not need it.
