"""The Hessian route: directions from the span of the Hessians, the rest from their coefficients."""
