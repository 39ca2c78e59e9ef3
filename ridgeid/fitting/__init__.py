"""Fitting a network to recorded data, after Taheri, Xie and Lederer's guarantees for approximate stationary points."""
