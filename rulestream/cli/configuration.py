"""Settings for `learn` and `run`: from flags, else `RULESTREAM_*` variables, else a TOML file."""

import os
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter
from pydantic import TypeAdapter, ValidationError

from rulestream.errors import UsageError
from rulestream.model.settings import Settings
from rulestream.stream.records import reason_for

GivenSettings = Annotated[Settings, Parameter(name="*", group=Group("Settings, which the model remembers", sort_key=5))]
ConfigFile = Annotated[Path | None, Parameter(help="A TOML file of settings.", env_var="RULESTREAM_CONFIG")]
Discard = Annotated[bool, Parameter(help="Allow a narrower window, which discards records.")]

NO_SETTINGS = Settings()
