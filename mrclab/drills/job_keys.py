"""The keys of a `job`, and of its model and its GPU."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from mrclab.drills.scope import DrillEntry, Scope, printable, text
from mrclab.errors import BadInput, BadSetting, suggest
from mrclab.jobs.gpus import GPUS, Gpu
from mrclab.jobs.job import KINDS, Job, Times
from mrclab.jobs.memory import check_memory
from mrclab.jobs.model_file import MAX_LAYERS, MAX_WIDTH, read_model
from mrclab.jobs.models import MODELS, Model
from mrclab.reading.fields import Named, Parsed, Several, choice, count, key_of, switch
from mrclab.units import parse_rate, parse_share, parse_size, parse_time, split_quantity

_MOST_GPUS = 1 << 20


def _width(description: str) -> Parsed:
    return replace(count(1, MAX_WIDTH, description), limits="")


def _degree(description: str) -> Parsed:
    return replace(count(1, _MOST_GPUS, description), limits="")


def _given(entry: Any) -> dict[str, Any]:
    return {each.name: value for each in fields(entry) if (value := getattr(entry, each.name)) is not None}


@dataclass(frozen=True, kw_only=True)
class ModelKeys(DrillEntry):
    """The other keys are laid over the model that is named. Without a name, what is left out is as in GPT-3."""

    name: Annotated[str | None, text(f"{', '.join(MODELS)}, or the path of a config.json")] = None
    layers: Annotated[int | None, count(1, MAX_LAYERS, "transformer layers")] = None
    hidden: Annotated[int | None, _width("the width between layers")] = None
    heads: Annotated[int | None, _width("attention heads")] = None
    vocabulary: Annotated[int | None, _width("tokens that it knows")] = None
    kv_heads: Annotated[int | None, _width("heads of keys and values; by default as many as heads")] = None
    ffn: Annotated[int | None, _width("the feed-forward width; by default four times hidden")] = None
    gated: Annotated[bool | None, switch("whether a feed-forward block has three matrices, as with SwiGLU")] = None
    tied: Annotated[bool | None, switch("whether the output uses the embedding's weights")] = None
    experts: Annotated[int | None, _width("routed experts in a layer")] = None
    active_experts: Annotated[int | None, _width("how many of those a token takes")] = None
    expert_ffn: Annotated[int | None, _width("an expert's width; by default ffn")] = None
    shared_ffn: Annotated[int | None, _width("the width of the experts that every token takes")] = None
    dense_layers: Annotated[int | None, count(0, MAX_LAYERS, "the first layers, which have no experts")] = None

    def model(self, folder: Path) -> Model:
        keys = _given(self)
        if (name := keys.pop("name", None)) is None:
            if missing := [key for key in ("layers", "hidden", "heads", "vocabulary") if key not in keys]:
                raise BadInput(f"the model needs a name, or else {', '.join(missing)}")
            model = Model(**keys)
        elif name.lower() in MODELS:
            model = replace(MODELS[name.lower()], **keys)
        elif "/" in name or name.endswith(".json") or (len(name) < 200 and (folder / name).exists()):
            model = replace(found := read_model(folder / name), name=printable(found.name), **keys)
        else:
            raise BadInput(f"no model is named '{name}', and there is no such file; {suggest(name.lower(), MODELS)}")
        model.check()
        return model


def _tflops(value: str) -> float:
    number, unit = split_quantity(value, "a number of TFLOP/s", "989")
    if unit or not 0 < number <= 1e6:
        raise BadInput(f"'{value}' is not a number of TFLOP/s; write it like 989")
    return number


def _efficiency(value: str) -> float:
    if (share := parse_share(value)) < 0.001:
        raise BadInput("needs 0.1% at least")
    return share


@dataclass(frozen=True, kw_only=True)
class GpuKeys(DrillEntry):
    """The other keys are laid over the GPU that is named."""

    __pydantic_config__ = DrillEntry.__pydantic_config__ | {"alias_generator": key_of}

    name: Annotated[str, choice(*GPUS)] = "h100"
    tflops: Annotated[float | None, Parsed(_tflops, "its peak on dense 16-bit numbers", ("number", "string"))] = None
    efficiency: Annotated[float | None, Parsed(_efficiency, "the share of that at which it multiplies")] = None
    memory: Annotated[int | None, Parsed(parse_size, "its memory, like 141GB")] = None
    memory_rate_bps: Annotated[float | None, Parsed(parse_rate, "its memory's rate, like 38tbit")] = None
    kernels: Annotated[
        str | None, choice("plain", "fused", meaning="fused is FlashAttention with sequence parallelism")
    ] = None

    def gpu(self) -> Gpu:
        keys = _given(self)
        keys["name"] = "custom" if self.tflops else self.name
        return replace(GPUS[self.name], **keys)


USUAL_GPU = GpuKeys()
GPU = Named("name", f"{', '.join(GPUS)}, or a GPU's keys")


def _some_time(value: str) -> float:
    if not (time_s := parse_time(value)):
        raise BadInput("needs a time of more than 0")
    return time_s


@dataclass(frozen=True, kw_only=True)
class TimeKeys(DrillEntry):
    """Real times that you have measured on one GPU of this job, without communication."""

    forward: Annotated[float, Parsed(_some_time, "of one layer, for one microbatch")]
    backward: Annotated[float | None, Parsed(_some_time, "likewise, without recomputing; by default twice that")] = None
    optimizer: Annotated[float, Parsed(parse_time, "of one step", ("string", "integer"))] = 0

    def times(self) -> Times:
        return Times(self.forward, self.backward or 2 * self.forward, self.optimizer)


def _overlap(word: str) -> object:
    plain = {"true": "dp", "false": "none"}.get(word.lower(), word)
    return choice(*KINDS, "all", "none").parse(plain)


def _sharding(word: str) -> object:
    plain = {"true": "optimizer", "false": "none"}.get(word.lower(), word)
    return choice("none", "optimizer", "full").parse(plain)


@dataclass(frozen=True, kw_only=True)
class JobKeys(DrillEntry):
    """A model, and how it is spread over tp × cp × pp × dp GPUs."""

    model: Annotated[ModelKeys, Named("name", "a shipped name, the path of a config.json, or a model's keys")]
    gpu: Annotated[GpuKeys, GPU] = USUAL_GPU
    tp: Annotated[int, _degree("GPUs that split each matrix")] = 1
    cp: Annotated[int, _degree("GPUs that split each sequence")] = 1
    pp: Annotated[int, _degree("stages of the pipeline")] = 1
    dp: Annotated[int, _degree("replicas, which split the batch")] = 1
    ep: Annotated[int, _degree("how many of the replicas share one set of experts")] = 1
    sequence: Annotated[int, _width("tokens in a sequence")]
    batch: Annotated[int | None, _width("sequences in a step, over all replicas")] = None
    microbatches: Annotated[int | None, _width("in the place of batch: how many each replica has in a step")] = None
    microbatch: Annotated[int, _width("sequences in a microbatch")] = 1
    interleave: Annotated[int, count(1, MAX_LAYERS, "chunks of layers that each stage has")] = 1
    recompute: Annotated[str, choice("none", "full", meaning="full runs each layer again for its backward pass")] = (
        "none"
    )
    sharding: Annotated[
        str, Parsed(_sharding, "what the replicas split: none, optimizer, or full as in FSDP", ("string", "boolean"))
    ] = "optimizer"
    overlap: Annotated[
        tuple[str, ...],
        Several(_overlap, "what is sent beside compute: like [dp, ep], all or none", ("string", "boolean")),
    ] = ("dp",)
    gradient_bytes: Annotated[int, count(1, 4, "of each gradient")] = 2
    order: Annotated[tuple[str, ...], Several(choice(*KINDS).parse, "of the ranks, with the nearest first")] = KINDS
    times: TimeKeys | None = None

    def job(self, scope: Scope) -> Job:
        if (self.batch is None) == (self.microbatches is None):
            raise scope.error("a job needs either batch or microbatches")
        with scope.blaming("model"):
            model = self.model.model(scope.folder)
        keys = _given(self)
        keys.update(model=model, gpu=self.gpu.gpu(), times=self.times and self.times.times(), order=self._order(scope))
        keys["batch"] = self.batch or keys.pop("microbatches") * self.microbatch * self.dp
        keys["overlap"] = tuple(kind for kind in KINDS if {kind, "all"} & {*self.overlap})
        job = Job(**keys)
        try:
            job.check()
            check_memory(job)
        except BadSetting as error:
            raise scope.error(str(error), *error.location) from None
        return job

    def _order(self, scope: Scope) -> tuple[str, ...]:
        """Unless it has a place of its own, ep is the nearer part of dp."""
        order = [*self.order]
        if "dp" in order and "ep" not in order:
            order.insert(order.index("dp"), "ep")
        order += [kind for kind in KINDS if kind not in order and getattr(self, kind) == 1]
        if sorted(order) != sorted(KINDS):
            raise scope.error("order: needs each kind of parallelism once, like [tp, cp, pp, dp]", "order")
        return tuple(order)
