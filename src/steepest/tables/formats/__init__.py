"""One reader for each file format. Each gives a `Sheet`; `sources.sheets` picks among them."""
