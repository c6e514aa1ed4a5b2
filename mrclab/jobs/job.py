"""A model, and how its training is spread over GPUs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mrclab.errors import BadSetting
from mrclab.jobs.gpus import Gpu
from mrclab.jobs.models import Model
from mrclab.units import counted

KINDS = ("tp", "cp", "ep", "dp", "pp")  # of parallelism, in the usual order of ranks, with the nearest first
ELEMENT_BYTES = 2  # of a weight or an activation
MAX_PASSES = 200_000  # in a step, over all stages


class Times(NamedTuple):
    """As a user has measured them on one GPU, without communication."""

    forward_s: float  # of one layer and one microbatch
    backward_s: float  # likewise, with nothing recomputed
    optimizer_s: float


class Pass(NamedTuple):
    """One microbatch through one chunk of the layers."""

    chunk: int
    microbatch: int
    is_forward: bool


@dataclass(frozen=True, kw_only=True)
class Job:
    """`ep` is a part of `dp`: so many of the replicas share one set of experts."""

    model: Model
    gpu: Gpu
    sequence: int
    batch: int
    microbatch: int = 1
    tp: int = 1
    cp: int = 1
    pp: int = 1
    dp: int = 1
    ep: int = 1
    interleave: int = 1
    recompute: str = "none"
    sharding: str = "optimizer"
    overlap: tuple[str, ...] = ("dp",)
    gradient_bytes: int = ELEMENT_BYTES
    order: tuple[str, ...] = KINDS
    times: Times | None = None

    @property
    def gpus(self) -> int:
        return self.tp * self.cp * self.pp * self.dp

    @property
    def microbatches(self) -> int:
        """Of one pipeline, in a step."""
        return self.batch // (self.dp * self.microbatch)

    @property
    def tokens(self) -> int:
        """Of a microbatch, on one GPU."""
        return self.microbatch * self.sequence // self.cp

    @property
    def ideal_s(self) -> float:
        """A step's time if every GPU ran the model's own arithmetic at its peak."""
        flops = self.batch * self.sequence * self.model.token_flops(self.sequence)
        return flops / (self.gpus * self.gpu.tflops * 1e12)

    @property
    def summary(self) -> str:
        degrees = ", ".join(f"{kind.upper()} {getattr(self, kind):,}" for kind in KINDS if getattr(self, kind) > 1)
        size = f"{self.model.parameters / 1e9:,.4g} billion parameters"
        model = f"{self.model.name} ({size})" if self.model.name else f"A model of {size}"
        return f"{model} on {counted(self.gpus, self.gpu.name.upper() + ' GPU')}" + f", with {degrees}" * bool(degrees)

    @cached_property
    def chunks(self) -> list[range]:
        """The layers of each. Chunk n is on stage n modulo `pp`, and the first and the last may have fewer."""
        count, layers = self.pp * self.interleave, self.model.trained_layers
        each = -(-layers // count)
        short = (each * count - layers) // 2  # the first one. The output costs more than the embedding
        return [range(max(0, n * each - short), min(layers, (n + 1) * each - short)) for n in range(count)]

    def parameters(self, chunk: int) -> tuple[float, float]:
        """Those of one GPU: outside the experts, and in them."""
        model, layers, last = self.model, self.chunks[chunk], len(self.chunks) - 1
        ends = (chunk == 0) + (chunk == last and not (model.tied and self.pp == 1))
        common = sum(map(model.common_parameters, layers)) + ends * model.embedding
        return common / self.tp, sum(map(model.expert_parameters, layers)) / (self.tp * self.ep)

    def warm_up(self, stage: int) -> int:
        """The forward passes that a stage makes before it takes turns."""
        later, passes = self.pp - stage - 1, self.microbatches * self.interleave
        return min(passes, later if self.interleave == 1 else 2 * later + (self.interleave - 1) * self.pp)

    def passes(self, stage: int) -> Iterator[Pass]:
        """In the order of Megatron's schedule: one forward, one backward."""

        def nth(number: int, is_forward: bool) -> Pass:
            (group, turn), place = divmod(number // self.pp, self.interleave), number % self.pp
            turn = turn if is_forward else self.interleave - 1 - turn
            return Pass(turn * self.pp + stage, group * self.pp + place, is_forward)

        count, ahead = self.microbatches * self.interleave, self.warm_up(stage)
        for number in range(count + ahead):
            if number < count:
                yield nth(number, True)
            if number >= ahead:
                yield nth(number - ahead, False)

    def check(self) -> None:
        model, share = self.model, self.dp * self.microbatch
        if self.ep > 1 and not model.experts:
            raise BadSetting("ep", f"ep is {self.ep}, and this model has no experts to spread")
        for key, whole, what, divisor, among in (
            ("tp", model.heads, "heads", self.tp, f"tp {self.tp}"),
            ("cp", self.sequence, "tokens of a sequence", self.cp, f"cp {self.cp}"),
            ("ep", model.experts, "experts", self.ep, f"ep {self.ep}"),
            ("ep", self.dp, "replicas of dp", self.ep, f"ep {self.ep}, which is a part of dp"),
            ("batch", self.batch, "sequences of a batch", share, f"dp {self.dp} × microbatch {self.microbatch}"),
        ):
            if whole % divisor:
                arithmetic = f"{whole:,} ÷ {divisor:,} = {whole / divisor:.4g}"
                raise BadSetting(key, f"the {whole:,} {what} do not divide by {among}: {arithmetic}")
        if max(model.key_heads, self.tp) % min(model.key_heads, self.tp):
            raise BadSetting("tp", f"tp {self.tp} is no divisor and no multiple of {model.key_heads} key-value heads")
        self._check_pipeline()

    def _check_pipeline(self) -> None:
        count, layers = self.pp * self.interleave, self.model.trained_layers
        stages = f"pp {self.pp}" + f" × interleave {self.interleave}" * (self.interleave > 1)
        if self.interleave > 1 and self.pp == 1:
            raise BadSetting("interleave", "interleave needs a pipeline; set pp")
        if -layers % count > 2:
            arithmetic = f"{layers} ÷ {count} = {layers / count:.4g}"
            message = f"{layers} layers do not divide by {stages}: {arithmetic}"
            raise BadSetting("pp", f"{message}, and only the first and the last stage may have one fewer")
        if self.interleave > 1 and self.microbatches % self.pp:
            arithmetic = f"{self.batch:,} ÷ (dp {self.dp} × microbatch {self.microbatch}) = {self.microbatches}"
            raise BadSetting("interleave", f"interleaving needs a multiple of pp {self.pp} microbatches: {arithmetic}")
        if (passes := 2 * count * self.microbatches) > MAX_PASSES:
            arithmetic = f"2 × {self.microbatches:,} microbatches × {stages} = {passes:,} passes"
            raise BadSetting("batch", f"a step has {arithmetic}, and the limit is {MAX_PASSES:,}")
