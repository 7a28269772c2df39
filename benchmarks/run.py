"""Run every benchmark, one after another, and print their tables. Keep the machine idle."""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", metavar="DIR", help="the five test scenes, as cases.py renders them")
    add("--middlebury", metavar="DIR", help="scenes with viewN.png and dispN.png")
    add("--thesis", metavar="FILE", help="an exported m2.2-radius, trained on many lenses")
    add("--photographs", metavar="DIR", help="real pairs, as for depth.py")
    add("--pictures", metavar="DIR", help="where to write the crops and the depth maps")
    add("--data", metavar="DIR", nargs="+", help="datasets for timing a training step")
    add("--torch-python", metavar="PYTHON", default=sys.executable, help="if this has no torch")
    args = parser.parse_args()

    def flags(**values: str | None) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]

    pictures = flags(pictures=args.pictures)
    crops = flags(crops=args.pictures and f"{args.pictures}/comparison.jpg")
    runs = [
        ("speed", flags(thesis=args.thesis)),
        ("quality", flags(cases=args.cases, thesis=args.thesis) + crops),
        ("wide_blur", []),
        ("inputs", []),
        ("look", []),
        ("node", ["--repeats=2"]),
        ("generator", []),
        ("generator", ["--memory"]),
    ]
    if args.middlebury:
        runs.append(("depth", flags(middlebury=args.middlebury) + pictures))
    if args.cases:
        runs.append(("depth", flags(lens=args.cases, large=args.cases, methods="net") + pictures))
    if args.photographs:
        runs.append(("depth", flags(photographs=args.photographs)))
    if args.data:
        runs.append(("training_step", args.data))
    for name, arguments in runs:
        python = args.torch_python if name == "training_step" else sys.executable
        subprocess.run([python, Path(__file__).with_name(f"{name}.py"), *arguments], check=True)


if __name__ == "__main__":
    main()
