"""Print N distinct loopback ports that nothing listens on."""

import random
import socket
import sys
from itertools import islice

# Below the range that the kernel gives to outgoing connections, so none takes a port during a restart.
CANDIDATES = range(15_000, 32_000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


if __name__ == "__main__":
    shuffled = random.sample(CANDIDATES, len(CANDIDATES))
    print(*islice(filter(is_free, shuffled), int(sys.argv[1])))
