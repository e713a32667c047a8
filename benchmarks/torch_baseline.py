"""LightGCN, KGCL and CGCL in PyTorch, as docs/models.md gives them: the speed and accuracy baseline.

    python torch_baseline.py DATA_DIR --model kgcl [--form tuned] [--epochs 30] [--set tau=0.2 ...]

DATA_DIR holds train.txt and test.txt (`user item item ...`) and, for KGCL, kg.txt or kg_final.txt
(`head relation tail`), all with integer ids. Prints one JSON line per epoch.

It has three forms:

    eager   PyTorch as research code uses it: float32, with a COO adjacency.
    csr     The same with CSR products and fused Adam.
    tuned   PyTorch as an expert would leave it. With CUDA: cuSPARSE CSR, bfloat16 InfoNCE under torch.compile, fused
            Adam, sampling on the device, and the whole step replayed as one CUDA graph, so that an epoch's last short
            batch is dropped. On a CPU: CSR products by `embedding_bag`, InfoNCE by `cross_entropy`, and fused Adam; set
            THP_MEM_ALLOC_ENABLE=1 to give its large tensors huge pages too.

It differs from recgraph in small ways: it ignores triples whose head is not an item, draws TransE's triples uniformly,
starts every model from a normal distribution, and gives CGCL an l2 of 1e-4.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

DEFAULTS: dict[str, dict[str, float]] = {
    "lightgcn": dict(l2=1e-4, tau=0.0, edge_keep=1.0),
    "kgcl": dict(
        l2=0.0, tau=0.2, edge_keep=0.8, cl=0.1, kg_keep=0.5, kg_dropout=0.4, neighbors=10, p_a=0.95, p_tau=0.3, transe=1
    ),
    "cgcl": dict(
        l2=1e-4, tau=0.1, edge_keep=1.0, structure=0.02048, candidate=0.02048, candidate_structure=0.002048, alpha=0.5
    ),
}
COMMON = dict(dim=64, layers=3, batch=2048, lr=1e-3, init_std=0.1, seed=0)


def read_pairs(path: Path) -> NDArray[np.int64]:
    rows = [line.split() for line in path.read_text().splitlines()]
    return np.unique(np.array([(int(r[0]), int(i)) for r in rows for i in r[1:]]), axis=0)


Product = Callable[[Tensor], Tensor]


class SparseProduct(torch.autograd.Function):
    """A @ x, whose backward pass is one more product with A."""

    @staticmethod
    def forward(ctx: Any, product: Product, x: Tensor) -> Tensor:
        ctx.product = product
        return product(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.product(grad.contiguous())


class Graph:
    """The bipartite graph. A view of it is a vector of weights, one per entry of its symmetric matrix."""

    def __init__(self, user: Tensor, item: Tensor, users: int, items: int, form: str) -> None:
        self.user, self.item, self.nodes, self.form = user, item + users, users + items, form
        row, col = torch.cat([self.user, self.item]), torch.cat([self.item, self.user])
        order = torch.argsort(row * self.nodes + col)
        self.index, self.edge = torch.stack([row[order], col[order]]), order % len(user)
        self.offsets = F.pad(torch.bincount(row, minlength=self.nodes).cumsum(0), (1, 0)).int()
        self.columns = self.index[1].int()

    def normalized(self, kept: Tensor) -> Tensor:
        degree = kept.new_zeros(self.nodes).index_add_(0, self.user, kept).index_add_(0, self.item, kept)
        scale = degree.clamp(min=1).rsqrt()
        return (kept * scale[self.user] * scale[self.item])[self.edge]

    def dropped(self, weights: Tensor, keep: float) -> Tensor:
        return weights * F.dropout(weights.new_ones(len(self.user)), 1 - keep)[self.edge]

    def product(self, weights: Tensor) -> Product:
        shape = (self.nodes, self.nodes)
        if self.form == "eager":
            return partial(torch.sparse.mm, torch.sparse_coo_tensor(self.index, weights, shape, is_coalesced=True))
        if self.form == "tuned" and not weights.is_cuda:

            def bags(x: Tensor) -> Tensor:
                return F.embedding_bag(
                    self.columns,
                    x.detach(),
                    self.offsets,
                    mode="sum",
                    per_sample_weights=weights,
                    include_last_offset=True,
                )

            return partial(SparseProduct.apply, bags)
        a = torch.sparse_csr_tensor(self.offsets, self.columns, weights, shape, check_invariants=False)
        return partial(SparseProduct.apply, a.matmul)

    def layers(self, weights: Tensor, x: Tensor, count: int) -> list[Tensor]:
        product, out = self.product(weights), [x]
        for _ in range(count):
            out.append(product(out[-1]))
        return out


def info_nce(anchor: Tensor, table: Tensor, positive: Tensor, tau: float, tuned: bool) -> Tensor:
    anchor, table = F.normalize(anchor) / tau, F.normalize(table)
    if tuned and not table.is_cuda:
        return F.cross_entropy(anchor @ table.T, positive)
    if tuned:  # rows padded to a multiple of 64 keep cuBLAS on its fast kernels
        padded = F.pad(table.bfloat16(), (0, 0, 0, -len(table) % 64))
        scores = (anchor.bfloat16() @ padded.T).float()
        scores = scores.masked_fill(torch.arange(len(padded), device=table.device) >= len(table), -1e9)
    else:
        scores = anchor @ table.T
    return (scores.logsumexp(1) - (anchor * table[positive]).sum(1)).mean()


def aggregate(
    item: Tensor,
    entity: Tensor,
    relation: Tensor,
    w: Tensor,
    tails: Tensor,
    relations: Tensor,
    present: Tensor,
    dropout: float,
) -> Tensor:
    """Relation-aware attention over each item's (padded) knowledge-graph neighbours."""
    x_i, x_e = F.dropout(item, dropout), F.dropout(F.embedding(tails, entity), dropout)
    for_entity, for_item = (relation @ w).chunk(2, dim=1)
    logits = (F.embedding(relations, for_entity) * x_e).sum(2) + (x_i @ for_item.T).gather(1, relations)
    alpha = F.leaky_relu(logits, 0.2).masked_fill(~present, -1e9).softmax(1) * present
    return F.dropout(x_i + (F.dropout(alpha, dropout).unsqueeze(2) * x_e).sum(1), dropout)


def mean_of(layers: list[Tensor]) -> Tensor:
    return sum(layers[1:], layers[0]) / len(layers)


class Model:
    def __init__(self, name: str, c: SimpleNamespace, data: Path, form: str, device: str) -> None:
        self.name, self.c, self.tuned = name, c, form == "tuned"
        self.captured = self.tuned and device == "cuda"
        train, test = read_pairs(data / "train.txt"), read_pairs(data / "test.txt")
        self.users, self.items = (int(n) + 1 for n in np.concatenate([train, test]).max(0))
        self.train, self.test = (torch.tensor(a, device=device) for a in (train, test))
        self.seen = self.train[:, 0] * self.items + self.train[:, 1]
        self.graph = Graph(self.train[:, 0], self.train[:, 1], self.users, self.items, form)
        self.weights = self.graph.normalized(torch.ones(len(train), device=device))

        def table(*shape: int, std: float = c.init_std) -> Tensor:
            return (std * torch.randn(*shape, device=device)).requires_grad_()

        def jit(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
            return torch.compile(function, dynamic=False) if self.captured else function

        self.embedding = table(self.users + self.items, c.dim)
        self.parameters = [self.embedding]
        self.info_nce, self.aggregate, self.mean_of = jit(info_nce), jit(aggregate), jit(mean_of)
        if name == "kgcl":
            self.load_knowledge(next(data.glob("kg*.txt")), device)
            self.entity, self.relation = (table(int(self.triples[:, k].max()) + 1, c.dim) for k in (2, 1))
            self.w = table(c.dim, 2 * c.dim, std=(6 * c.dim) ** -0.5)
            self.parameters += [self.entity, self.relation, self.w]
            self.views = [(self.present.clone(), self.weights.clone()) for _ in range(2)]
        self.optimizer = torch.optim.Adam(self.parameters, c.lr, fused=form != "eager", capturable=self.captured)

    def load_knowledge(self, path: Path, device: str) -> None:
        triples = np.unique(np.loadtxt(path, dtype=np.int64, ndmin=2), axis=0)
        triples = np.random.permutation(triples[triples[:, 0] < self.items])
        triples = triples[np.argsort(triples[:, 0], kind="stable")]
        triples[:, 2] = np.unique(triples[:, 2], return_inverse=True)[1]
        slot = np.arange(len(triples)) - np.searchsorted(triples[:, 0], triples[:, 0])
        kept, padded = slot < self.c.neighbors, np.full((self.items, self.c.neighbors, 2), -1)
        padded[triples[kept, 0], slot[kept]] = triples[kept, 1:]
        slots, self.triples = torch.tensor(padded, device=device), torch.tensor(triples, device=device)
        self.present = slots[..., 0] >= 0
        # Absent slots point at scattered rows: one shared row would serialise the backward pass's atomics.
        filler = self.triples[torch.randint(len(triples), self.present.shape, device=device)]
        self.relations = torch.where(self.present, slots[..., 0], filler[..., 1])
        self.tails = torch.where(self.present, slots[..., 1], filler[..., 2])

    def item_vectors(self, present: Tensor, dropout: float, run: Callable[..., Tensor]) -> Tensor:
        return run(
            self.embedding[self.users :],
            self.entity,
            self.relation,
            self.w,
            self.tails,
            self.relations,
            present,
            dropout,
        )

    def encode(
        self, weights: Tensor, present: Tensor | None = None, training: bool = True
    ) -> tuple[Tensor, list[Tensor]]:
        x = self.embedding
        if self.name == "kgcl":
            present = self.present if present is None else present
            dropout, run = (self.c.kg_dropout, self.aggregate) if training else (0.0, aggregate)
            x = torch.cat([x[: self.users], self.item_vectors(present, dropout, run)])
        layers = self.graph.layers(weights, x, self.c.layers)
        return (self.mean_of if training else mean_of)(layers), layers

    def contrast(
        self, anchors: Tensor, table: Tensor, user: Tensor, item: Tensor, crossed: bool = False, alpha: float = 0.5
    ) -> Tensor:
        """Weighted InfoNCE against all users and against all items; `crossed` swaps the anchors' sides."""
        on_users, on_items = (item, user) if crossed else (user, item)
        users = self.info_nce(anchors[on_users], table[: self.users], user, self.c.tau, self.tuned)
        items = self.info_nce(anchors[on_items], table[self.users :], item - self.users, self.c.tau, self.tuned)
        return alpha * users + (1 - alpha) * items

    def loss(self, user: Tensor, item: Tensor, negative: Tensor) -> Tensor:
        c, weights = self.c, self.weights
        if c.edge_keep < 1:
            weights = self.graph.dropped(weights, c.edge_keep)
        final, layers = self.encode(weights)
        rows = torch.stack([user, item, negative])
        u, i, j = final[rows]
        loss = F.softplus((u * (j - i)).sum(1)).mean()
        if c.l2:
            loss = loss + c.l2 * self.embedding[rows].square().sum() / (2 * len(user))
        if self.name == "kgcl":
            first, second = (self.encode(weights, present)[0] for present, weights in self.views)
            loss = loss + 2 * c.cl * self.contrast(first, second, user, item)
        if self.name == "cgcl":
            loss = loss + c.structure * self.contrast(layers[2], layers[0], user, item, False, c.alpha)
            loss = loss + c.candidate * self.contrast(layers[1], layers[0], user, item, True, c.alpha)
            loss = loss + c.candidate_structure * self.contrast(layers[2], layers[1], user, item, True, c.alpha)
        return loss

    def step(self, batch: Tensor) -> Tensor:
        self.optimizer.zero_grad(set_to_none=True)
        loss = self.loss(*batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def translate(self) -> None:
        """One TransE pass over about one triple per item."""
        for _ in range(max(1, self.items // 4096) if self.c.transe else 0):
            true, false = self.triples[torch.randint(len(self.triples), (2, 4096), device=self.triples.device)]
            h, r, t = true.T
            moved = self.embedding[self.users + h] + self.relation[r]
            near, far = ((moved - self.entity[tail]).abs().sum(1) for tail in (t, false[:, 2]))
            self.optimizer.zero_grad(set_to_none=True)
            F.softplus(near - far).mean().backward()
            self.optimizer.step()

    @torch.no_grad()
    def draw_views(self) -> None:
        c, item = self.c, self.train[:, 1]
        for present, _ in self.views:
            present.copy_(self.present & (torch.rand(present.shape, device=present.device) < c.kg_keep))
        w = F.cosine_similarity(*(self.item_vectors(p, 0.0, aggregate) for p, _ in self.views)).exp()
        p = ((w - w.min()) / (w.max() - w.min()).clamp(min=1e-12)).clamp(min=c.p_tau)
        keep = (c.p_a * p / p.mean()).clamp(max=0.95)
        for _, weights in self.views:
            weights.copy_(self.graph.normalized(keep[item].bernoulli()))

    def batches(self, steps: int | None = None) -> tuple[Tensor, ...]:
        order = torch.randperm(len(self.train), device=self.train.device)
        user, item = self.train[order[: steps and steps * self.c.batch]].T
        negative = torch.randint_like(item, self.items)
        for _ in range(8):
            key = user * self.items + negative
            clash = self.seen[torch.searchsorted(self.seen, key).clamp(max=len(self.seen) - 1)] == key
            negative = torch.where(clash, torch.randint_like(item, self.items), negative)
        rows = torch.stack([user, item + self.users, negative + self.users])
        dropped = len(user) % self.c.batch if self.captured else 0
        return rows[:, : len(user) - dropped].split(self.c.batch, dim=1)

    @torch.no_grad()
    def evaluate(self, k: int = 20) -> dict[str, float]:
        users, items = self.encode(self.weights, training=False)[0].split([self.users, self.items])
        top = []
        for start in range(0, self.users, 8192):
            scores = users[start : start + 8192] @ items.T
            seen = self.train[(self.train[:, 0] >= start) & (self.train[:, 0] < start + 8192)]
            scores[seen[:, 0] - start, seen[:, 1]] = -torch.inf
            top.append(scores.topk(k).indices)
        keys = torch.arange(self.users, device=users.device)[:, None] * self.items + torch.cat(top)
        hits = torch.isin(keys, self.test[:, 0] * self.items + self.test[:, 1]).double()
        relevant = torch.bincount(self.test[:, 0], minlength=self.users)
        hits, relevant = hits[relevant > 0], relevant[relevant > 0]
        gain = 1 / torch.log2(torch.arange(2, k + 2, device=users.device).double())
        ndcg = hits @ gain / gain.cumsum(0)[relevant.clamp(max=k) - 1]
        return {
            f"recall@{k}": round((hits.sum(1) / relevant).mean().item(), 4),
            f"ndcg@{k}": round(ndcg.mean().item(), 4),
        }


def replayed(step: Callable[[Tensor], Tensor], example: Tensor) -> Callable[[Tensor], Tensor]:
    """`step` captured as a CUDA graph."""
    batch, stream, graph = example.clone(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step(batch)
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        loss = step(batch)

    def replay(rows: Tensor) -> Tensor:
        batch.copy_(rows)
        graph.replay()
        return loss.clone()

    return replay


def run(
    data: str, name: str, form: str, epochs: int, every: int, steps: int | None, **overrides: float
) -> Iterator[dict[str, float]]:
    c = SimpleNamespace(**{**COMMON, **DEFAULTS[name], **overrides})
    torch.manual_seed(c.seed)
    np.random.seed(c.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def clock() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    model = Model(name, c, Path(data), form, device)
    step = replayed(model.step, model.batches()[0]) if model.captured else model.step
    for epoch in range(1, epochs + 1):
        start = clock()
        if name == "kgcl":
            model.translate()
            model.draw_views()
        losses = torch.stack([step(batch) for batch in model.batches(steps)])
        trained = clock()
        record = {"epoch": epoch, "loss": round(losses.mean().item(), 4), "train_s": round(trained - start, 4)}
        record["steps"] = len(losses)
        if epoch % every == 0:
            record |= model.evaluate() | {"eval_s": round(clock() - trained, 4)}
        if device == "cuda":
            record["peak_mib"] = torch.cuda.max_memory_allocated() >> 20
        yield record


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message="Sparse")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--model", choices=DEFAULTS, default="kgcl")
    parser.add_argument("--form", choices=["eager", "csr", "tuned"], default="eager")
    parser.add_argument("--steps", type=int, help="end each epoch after this many steps")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, help="epochs between evaluations")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    settings = {key: json.loads(value) for key, value in (pair.split("=") for pair in args.set)}
    for line in run(args.data, args.model, args.form, args.epochs, args.every, args.steps, **settings):
        print(json.dumps(line), flush=True)
