"""Reads the credentials and then orders, a line each, and answers each with a line. Closing its input stops it."""

import json
import os
import queue
import sys
import threading

from compliance.monitors.probe.orders import Order
from compliance.monitors.probe.work import Probe

GRACE_SECONDS = 2


def main() -> None:
    probe, orders = Probe(json.loads(sys.stdin.readline())), queue.SimpleQueue[str]()

    def work() -> None:
        try:
            print(flush=True)
            while line := orders.get():
                print(json.dumps(probe.carry_out(Order(**json.loads(line)))), flush=True)
        finally:
            # Tells the server at once that no answer will come.
            os.close(sys.stdout.fileno())

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    for line in sys.stdin:
        orders.put(line)
    # The server has finished, given up or died. A query that is left running would go on costing money.
    orders.put("")
    threading.Thread(target=probe.interrupt, daemon=True).start()
    worker.join(GRACE_SECONDS)
    os._exit(0)


main()
