"""Prints each way in which a document breaks a schema. Usage: validate.py SCHEMA DOCUMENT"""

import json
import sys
from pathlib import Path

from jsonschema import FormatChecker
from jsonschema.validators import validator_for
from referencing import Registry, Resource


def read(path):
    return json.loads(Path(path).read_text())


schema = read(sys.argv[1])
beside = Registry(
    retrieve=lambda uri: Resource.from_contents(read(Path(sys.argv[1]).parent / Path(uri).name))
)
validator = validator_for(schema)(schema, registry=beside, format_checker=FormatChecker())
for error in validator.iter_errors(read(sys.argv[2])):
    print(error.json_path, error.message[:200])
