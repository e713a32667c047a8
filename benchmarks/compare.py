"""Times recgraph and the PyTorch baseline on the same data and device, and prints the ratios.

    python benchmarks/compare.py DATA_DIR [--models kgcl cgcl lightgcn] [--steps 8] [--set dim=256 batch=8192]

Both sides train the `paper` presets on all training pairs. With CUDA, PyTorch runs on its first GPU, and recgraph on
the adapter at the same PCI address. Without it, PyTorch runs on the CPU, and recgraph on a software adapter. Steps and
recall after the same epochs are printed to show that the work is equal. torch_baseline.py describes its forms.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent


def lines(*command: str | Path, **variables: str) -> list[dict[str, Any]]:
    """A command's JSON lines."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, env=os.environ | variables)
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


def compare(args: argparse.Namespace, model: str, adapter: dict[str, Any]) -> Iterator[list[str]]:
    """One model's rows: one for each form of the baseline."""
    shared = [args.data, "--model", model, f"--epochs={args.epochs}"] + [f"--steps={args.steps}"] * bool(args.steps)
    flags = [f"--set={pair}" for pair in args.set] + ["--portable"] * args.portable
    *_, ours = lines(
        args.recgraph, "bench", *shared, "--preset=paper", f"--device={adapter['index']}", "--json", *flags
    )

    settings = list(args.set)
    if model == "cgcl":  # the baseline starts from a normal distribution: give it Xavier's spread
        counts = lines(args.recgraph, "inspect", args.data, "--json")[0]
        settings = ["l2=0", f"init_std={(4 / (counts['users'] + counts['items'])) ** 0.5}", *settings]
    for form in args.forms:
        command = [*shared, f"--form={form}", f"--every={args.epochs if args.steps else 1}", "--set", *settings]
        huge_pages = str(int(form == "tuned"))
        theirs = lines(sys.executable, HERE / "torch_baseline.py", *command, THP_MEM_ALLOC_ENABLE=huge_pages)
        epoch_s = statistics.median_high(epoch["train_s"] for epoch in theirs[1:])
        rank_s = min(epoch["eval_s"] for epoch in theirs if "eval_s" in epoch)
        yield [
            model,
            form,
            f"{ours['steps']} / {theirs[-1]['steps']}",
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
    parser.add_argument("--forms", nargs="+", default=["tuned"], help="the baseline's: eager, csr or tuned")
    parser.add_argument("--steps", type=int, help="end each epoch after this many steps")
    parser.add_argument("--recgraph", default=os.fspath(HERE.parent / "target" / "release" / "recgraph"))
    args = parser.parse_args()
    if args.epochs < 2:
        parser.error("--epochs must be at least 2")

    adapter = same_device(args.recgraph)
    print(f"recgraph / PyTorch {torch.__version__}, on {adapter['name']} ({adapter['driver']})\n")
    head = ["Model", "Form", "Steps", "Epoch, s", "Ratio", "Ranking, ms", "Ratio", "Memory, MiB", "Recall@20"]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for model in args.models:
        for row in compare(args, model, adapter):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
