"""`make kafka`: run the broker in the foreground, with data that lasts until it stops."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.broker import Broker, BrokerUnavailableError

signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with suppress(KeyboardInterrupt), TemporaryDirectory() as folder, Broker(Path(folder), port=19092) as broker:
        print(f"Kafka is ready on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        broker.process.wait()
except BrokerUnavailableError as error:
    sys.exit(str(error))
