import time


def eventually(condition, seconds=90):
    """The first true value of ``condition()``. The limit is generous, for loaded machines."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value
