"""Tables, charts, reports and scripts as files, made in memory. Each library is loaded when first used."""
