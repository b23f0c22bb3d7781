"""Prints what `pip config list` would, without the quarter of a second that loading pip takes."""

import configparser
import os
import sys

home = os.path.expanduser("~")
named = os.environ.get("PIP_CONFIG_FILE", "")
folders = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
files = [f"{folder}/pip/pip.conf" for folder in folders] + ["/etc/pip.conf"]
if not os.path.exists(named):
    own = os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    files += [f"{home}/.pip/pip.conf", f"{own}/pip/pip.conf"]
files += [f"{sys.prefix}/pip.conf", named]

found = []
for file in [] if named == os.devnull else files:
    parser = configparser.RawConfigParser()
    parser.read(file)
    found += [(section, *item) for section in parser.sections() for item in parser.items(section)]
found += [(":env:", key[4:], text) for key, text in os.environ.items() if key.startswith("PIP_")]
# The last one that is read counts.
for section, key, text in reversed(found):
    print(f"{section}.{key.lower().replace('_', '-').lstrip('-')}={' '.join(text.split())}")
