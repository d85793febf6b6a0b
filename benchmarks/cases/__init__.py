"""Each module registers its rows with `harness.case`, and imports its peers inside them."""
