"""The parts of the workbench that show results. Each draws one thing from a `Result`."""
