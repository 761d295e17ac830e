"""Reading the files that operators write."""
