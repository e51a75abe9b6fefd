"""What every page is built on: the shell, the list of pages, the first screen and the workbench."""
