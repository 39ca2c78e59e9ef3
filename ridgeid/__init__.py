"""Recover the parameters of a one-hidden-layer network from queries, and check them."""
