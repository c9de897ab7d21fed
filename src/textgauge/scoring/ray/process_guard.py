"""A program that ends the descendants of the process that started it, once its standard input closes.

Ray's node dies with a killed driver. Its agents and workers would then spend a minute trying to report that, and
keep their memory meanwhile.
"""

import select
import sys
from contextlib import suppress

import psutil  # type: ignore[import-untyped]

_SECONDS_BETWEEN_LOOKS = 0.5


def main() -> None:
    driver = psutil.Process(int(sys.argv[1]))
    known: set[psutil.Process] = set()
    while not select.select([sys.stdin], [], [], _SECONDS_BETWEEN_LOOKS if known else 0)[0]:
        # Once the driver is gone, nothing says whose they were.
        with suppress(psutil.Error):
            known = {one for one in known if one.is_running()} | set(driver.children(recursive=True))
    for process in known - {psutil.Process()}:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    main()
