"""Times every way in. `python -m bench.ways --help` lists the parts."""
