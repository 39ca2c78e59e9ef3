"""The kinds of job, one file each. ``requests`` joins them."""
