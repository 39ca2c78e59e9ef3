"""The last stage of every route: the student is fitted to plain samples of the black box."""
