"""The hyperplane route: walk across the neurons' hyperplanes, and read each neuron where it is crossed."""
