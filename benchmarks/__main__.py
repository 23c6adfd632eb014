import argparse
import importlib
import tempfile
from pathlib import Path

COMPARISONS = ("extraction", "finetuning", "dann", "shallow", "orchestration", "cores", "commands")
ON_REQUEST = ("scale", "memory", "report")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time raydaf beside its peers.")
    parser.add_argument("names", nargs="*", choices=[*COMPARISONS, *ON_REQUEST], help=f"default: {COMPARISONS}")
    for name in parser.parse_args().names or COMPARISONS:
        with tempfile.TemporaryDirectory() as folder:
            for line in importlib.import_module(f"benchmarks.{name}").compare(Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
