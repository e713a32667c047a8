"""Times recgraph and the PyTorch baseline on the same data and device, and prints the ratios.

    python benchmarks/compare.py DATA_DIR [--models kgcl cgcl lightgcn] [--epochs 3] [--set dim=256 batch=8192]

Both sides train the `paper` presets on all training pairs. With CUDA, PyTorch runs in its tuned mode on its first GPU,
and recgraph on the adapter at the same PCI address. Without it, PyTorch runs eagerly on the CPU, and recgraph on a
software adapter. Recall after the same epochs is printed to show that the work is equal.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent


def lines(*command: str | Path) -> list[dict[str, Any]]:
    """A command's JSON lines."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def same_device(program: str) -> dict[str, Any]:
    """The adapter that is PyTorch's device."""
    adapters = lines(program, "devices", "--json")
    if torch.cuda.is_available():
        card = torch.cuda.get_device_properties(0)
        address = f"{card.pci_domain_id:04x}:{card.pci_bus_id:02x}:{card.pci_device_id:02x}"
        named = [adapter for adapter in adapters if adapter["name"] == card.name]
        matching = [adapter for adapter in adapters if adapter["pci"].startswith(address)] or named[: len(named) == 1]
    else:
        matching = [adapter for adapter in adapters if adapter["kind"] == "software"]
    return matching[0] if matching else sys.exit("recgraph has no adapter that is PyTorch's device")


def compare(args: argparse.Namespace, model: str, adapter: dict[str, Any]) -> list[str]:
    """One model's row."""
    shared = [args.data, "--model", model, "--epochs", str(args.epochs)]
    flags = [f"--set={pair}" for pair in args.set] + ["--portable"] * args.portable
    ours = lines(args.recgraph, "bench", *shared, "--preset=paper", f"--device={adapter['index']}", "--json", *flags)[
        -1
    ]

    settings = list(args.set)
    if model == "cgcl":  # the baseline starts from a normal distribution: give it Xavier's spread
        counts = lines(args.recgraph, "inspect", args.data, "--json")[0]
        settings = ["l2=0", f"init_std={(4 / (counts['users'] + counts['items'])) ** 0.5}", *settings]
    tuned = ["--tuned"] * (torch.cuda.is_available() and not args.eager)
    theirs = lines(sys.executable, HERE / "torch_baseline.py", *shared, *tuned, "--set", *settings)
    epoch_s, rank_s = (statistics.median(epoch[key] for epoch in theirs[1:]) for key in ("train_s", "eval_s"))
    return [
        model,
        f"{ours['epoch_s']:.3f} / {epoch_s:.3f}",
        f"{epoch_s / ours['epoch_s']:.2f}x",
        f"{1e3 * ours['rank_s']:.0f} / {1e3 * rank_s:.0f}",
        f"{rank_s / ours['rank_s']:.2f}x",
        f"{ours['device_mib']} / {theirs[-1].get('peak_mib', '-')}",
        f"{ours['test']['recall@20']:.4f} / {theirs[-1]['recall@20']:.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="a folder with train.txt, test.txt and, for KGCL, kg.txt")
    parser.add_argument("--models", nargs="+", default=["lightgcn", "kgcl", "cgcl"])
    parser.add_argument("--epochs", type=int, default=3, help="at least 2: the first is not timed")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="dim, layers, batch, lr or l2")
    parser.add_argument("--portable", action="store_true", help="time recgraph's portable kernels")
    parser.add_argument("--eager", action="store_true", help="time eager PyTorch, even with CUDA")
    parser.add_argument("--recgraph", default=os.fspath(HERE.parent / "target" / "release" / "recgraph"))
    args = parser.parse_args()
    if args.epochs < 2:
        parser.error("--epochs must be at least 2")

    adapter = same_device(args.recgraph)
    print(f"recgraph / PyTorch {torch.__version__}, on {adapter['name']} ({adapter['driver']})\n")
    head = ["Model", "Epoch, s", "Ratio", "Ranking, ms", "Ratio", "Memory, MiB", "Recall@20"]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for model in args.models:
        print(f"| {' | '.join(compare(args, model, adapter))} |", flush=True)


if __name__ == "__main__":
    main()
