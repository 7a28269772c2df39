"""Verify every file of a dataset, and draw its contact sheet with histograms for each split."""

import argparse
import sys
from pathlib import Path

from defocal.errors import DefocalError

from .. import sheets
from ..audit import audit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "-o", "--out", type=Path, metavar="FILE", help="default: DIR/contact-sheet.jpg"
    )


def run(args: argparse.Namespace) -> None:
    out = args.out or args.folder / "contact-sheet.jpg"
    sheets.require_picture_name(out)
    report = audit(args.folder)
    for name, split in report.splits.items():
        print(f"{name}: {split.scenes} scenes, {split.pairs} pairs")
    if report.scenes:
        sheets.save(sheets.contact_sheet(report), out)
        print(f"Wrote {out}")
    for fault in report.faults:
        print(fault, file=sys.stderr)
    if report.faults:
        raise DefocalError(
            f"{len(report.faults)} scenes are damaged: delete their folders and generate again"
        )
    if report.gaps:
        first = ", ".join(map(str, report.gaps[:10]))
        raise DefocalError(
            f"{len(report.gaps)} scenes are unfinished, starting with {first}: "
            "let the run end, or resume it"
        )
    if not report.scenes:
        raise DefocalError(f"{args.folder} has no finished scenes yet")
