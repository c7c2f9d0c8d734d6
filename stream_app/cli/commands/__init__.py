"""One module a command. They import the heavy parts inside the function, to keep `--help` quick."""
