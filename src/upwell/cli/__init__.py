"""The command: arguments in, one library call, files out."""
