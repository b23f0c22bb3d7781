"""Source files, from the blocks in `blocks.txt` with words filled in."""

from __future__ import annotations

import random
from collections import defaultdict
from pathlib import Path

WORDS = """account address agent alert amount archive asset audit badge balance basket batch bill
booking branch budget bundle cache campaign card carrier catalog channel claim client comment
contact contract coupon credit customer deal delivery device discount document draft driver entry
event export feed filter folder gateway group invoice item label ledger member message metric
notice offer order owner parcel partner payment period plan policy price product profile quota
rating receipt record refund region report review route schedule seat shipment stock store
summary supplier task team tenant ticket topic transfer vendor venue visit wallet zone""".split()

# One source file in this many has a flaw.
FLAW_IN = 150


def read_blocks() -> dict[tuple[str, str], list[str]]:
    blocks = defaultdict(list)
    for section in (Path(__file__).parent / "blocks.txt").read_text().split("\n== ")[1:]:
        heading, text = section.split("\n", 1)
        part, *suffixes = heading.split()
        # As a format string, in which ~a to ~c are words, ~A and ~B capitalised ones, ~n a number.
        text = text.replace("{", "{{").replace("}", "}}") + "\n\n"
        for place, mark in enumerate("abcABn"):
            text = text.replace(f"~{mark}", f"{{{place}}}")
        for suffix in suffixes:
            blocks[part, suffix].append(text)
    return blocks


BLOCKS = read_blocks()


def fill(chance: random.Random, block: str) -> str:
    a, b, c = chance.choices(WORDS, k=3)
    return block.format(a, b, c, a.title(), b.title(), chance.getrandbits(12))


def source(chance: random.Random, suffix: str, size: int) -> str:
    def blocks(part: str) -> list[str]:
        return BLOCKS[part, suffix]

    parts = [fill(chance, block) for block in blocks("head")]
    # A fifth of the files use a database, files or the network, so the code rules must parse them.
    choices = blocks("plain") + (blocks("wary") if chance.random() < 0.2 else [])
    while size > 0:
        parts.append(fill(chance, chance.choice(choices)))
        size -= len(parts[-1])
    if blocks("flaw") and chance.randrange(FLAW_IN) == 0:
        parts.append(fill(chance, chance.choice(blocks("flaw"))))
    return "".join(parts + [fill(chance, block) for block in blocks("tail")])
