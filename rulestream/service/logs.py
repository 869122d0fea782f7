"""Logs to standard error: an event and its fields, as JSON or for a person."""

import logging
import sys
from typing import Any, Literal

import structlog

from rulestream.errors import with_flags

LogFormat = Literal["auto", "json", "text"]


def log_to_stderr(format: LogFormat) -> None:
    as_text = format == "text" or (format == "auto" and sys.stderr.isatty())
    render: Any = structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True, pad_event_to=10, sort_keys=False)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper("iso", key="timestamp"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
                _with_flags,
            ],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                render if as_text else structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("rulestream").setLevel(logging.INFO)
    # Kafka's failures reach us as errors; its own log is a traceback for every retry.
    logging.getLogger("kafka").propagate = False
    logging.getLogger("kafka").addHandler(logging.NullHandler())


def _with_flags(_: Any, __: str, event: Any) -> Any:
    return event | {field: with_flags(event[field]) for field in ("reason", "text") if field in event}
