"""The operator's console: a local web page over the same API as the command line."""
