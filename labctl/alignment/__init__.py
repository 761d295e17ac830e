"""What is known about where things are on a bench, and how masks map to its pixels."""
