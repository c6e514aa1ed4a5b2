"""Jobs as graphs: against Megatron's formulas, the models' published sizes, and what must be refused."""

import json
import random

import numpy as np
import pytest

from mrclab import BadInput
from mrclab.drills import load_drill, run_drill
from mrclab.jobs import collectives
from mrclab.jobs.model_file import read_model
from mrclab.jobs.models import MODELS

GPT = {"layers": 8, "hidden": 1024, "heads": 16, "vocabulary": 51200}
FABRIC = {"planes": 2, "leaves": 8, "spines": 8, "hosts_per_leaf": 8, "link_rate": "400gbit", "gpus_per_server": 8}


def written(*entries, fabric=None, **keys):
    return {"topology": FABRIC | (fabric or {}), "duration": "1h", "end_early": True, "traffic": [*entries]} | keys


def entry(more=None, **job):
    job = ({} if "batch" in job else {"microbatches": 8}) | job
    return {"job": {"model": GPT, "sequence": 1024} | job, "iterations": 1} | (more or {})


def loaded(*entries, **keys):
    return load_drill(written(*entries, **keys), for_packets=False)


def graph_of(drill):
    return drill.trainings["job"].graph(drill.topology)


def only_step(drill):
    (step,) = run_drill(drill, engine="flow").series.traffic[0].steps
    return step


@pytest.mark.parametrize(("name", "billions"), [("gpt3-175b", 175), ("llama3-405b", 405), ("deepseek-v3", 671)])
def test_shipped_models_have_their_published_sizes(name, billions):
    assert MODELS[name].parameters == pytest.approx(billions * 1e9, rel=0.01)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_with_experts_has_its_published_size(tmp_path, encoding):
    config = {"num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}
    config |= {"intermediate_size": 14336, "vocab_size": 32000, "num_local_experts": 8, "num_experts_per_tok": 2}
    (tmp_path / "config.json").write_text(
        json.dumps(config | {"hidden_act": "silu", "tie_word_embeddings": False}), encoding
    )
    assert read_model(tmp_path).parameters == pytest.approx(46.7e9, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_each_kind_sends_what_megatrons_formulas_say(seed):
    rng = random.Random(seed)
    t, p, d, b, s = rng.choice((1, 2, 8)), rng.choice((1, 2, 4)), rng.choice((1, 2)), rng.choice((1, 2)), 1024
    layers, h, m = GPT["layers"], GPT["hidden"], 8
    job = entry(tp=t, pp=p, dp=d, microbatch=b, sharding=rng.choice(("none", "optimizer")))
    graph = graph_of(loaded(job, fabric={"gpus_per_server": rng.choice((1, 4, 8))}))
    sent = {kind: graph.fabric_bytes.get(kind, 0) + graph.scale_up_bytes[kind] for kind in ("tp", "pp", "dp")}
    parameters = 12 * layers * h * h + GPT["vocabulary"] * h * min(p, 2)  # a pipeline has the embedding at each end
    elements = {
        "tp": 8 * b * s * h * (t - 1) / t * layers * m * t * d,
        "pp": b * s * h * (p - 1) * 2 * m * d,
        "dp": 2 * (d - 1) * parameters,
    }
    assert sent == pytest.approx({kind: 2 * count for kind, count in elements.items()}, rel=1e-4)


@pytest.mark.parametrize(("pp", "interleave"), [(2, 1), (4, 1), (4, 2), (2, 4)])
def test_the_bubble_is_megatrons(pp, interleave):
    job = entry(pp=pp, interleave=interleave, model=GPT | {"vocabulary": 1}, times={"forward": "1s"})
    parts = only_step(loaded(job)).parts
    assert parts["compute"] == pytest.approx(8 * 3 * 8 / pp, rel=1e-3)
    assert parts["bubble"] / parts["compute"] == pytest.approx((pp - 1) / 8 / interleave, rel=1e-2)


@pytest.mark.parametrize("seed", range(10))
def test_the_parts_of_a_step_add_up_and_overlap_never_lengthens_it(seed):
    rng = random.Random(seed)
    model = GPT | {"experts": 8, "active_experts": 2}
    job = {
        "model": model,
        "tp": 2,
        "cp": rng.choice((1, 2)),
        "pp": rng.choice((1, 2)),
        "dp": 8,
        "ep": rng.choice((2, 8)),
    }
    job["sharding"] = rng.choice(("none", "optimizer", "full"))
    serial, beside = (only_step(loaded(entry(**job, overlap=overlap))) for overlap in ("none", "all"))
    assert [sum(each.parts.values()) for each in (serial, beside)] == pytest.approx([serial.seconds, beside.seconds])
    assert beside.seconds < serial.seconds


@pytest.mark.parametrize(
    "fabric",
    [{}, {"rails": 8}, {"gpus_per_server": 72, "hosts_per_leaf": 72}, {"hosts_per_leaf": [12, 20, 9, 30], "leaves": 4}],
)
@pytest.mark.parametrize("placement", ["packed", "scattered"])
def test_tensor_parallelism_stays_inside_its_server(fabric, placement):
    graph = graph_of(loaded(entry({"placement": placement}, tp=8, pp=2, dp=2), fabric=fabric))
    assert "tp" not in graph.fabric_bytes
    assert graph.scale_up_bytes["tp"]


@pytest.mark.parametrize("seed", range(10))
def test_a_ring_in_two_levels_takes_one_buffer_out_of_each_server(seed):
    rng = np.random.default_rng(seed)
    servers, group = np.sort(rng.integers(6, size=40)), rng.permutation(40)[:24]
    pairs, count = collectives.ring(group[None], servers).pairs, len(set(servers[group]))
    assert (servers[pairs.sources] != servers[pairs.destinations]).all()
    for ends in (pairs.sources, pairs.destinations):
        assert np.bincount(servers[ends], pairs.weights)[[*set(servers[group])]] == pytest.approx(1 - 1 / count)


def test_jobs_get_different_hosts_and_given_ones_in_their_order():
    first, second = loaded(entry({"hosts": ["h8-h11", "h0-h3"]}, dp=8), entry(dp=8)).trainings.values()
    assert (first.hosts, second.hosts) == ((8, 9, 10, 11, 0, 1, 2, 3), (4, 5, 6, 7, 12, 13, 14, 15))


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"tp": 3}, "16 ÷ 3 = 5.333"),
        ({"pp": 6, "model": GPT | {"layers": 13}}, "13 ÷ 6 = 2.167"),
        ({"batch": 10, "dp": 4}, "10 ÷ 4 = 2.5"),
        ({"ep": 2, "dp": 2}, "no experts"),
        ({"pp": 4, "interleave": 2, "microbatches": 6}, "multiple of pp 4"),
        ({"model": "llama3-405b", "tp": 8}, r"does not fit in the GPU's 80 GiB: .* of weights \+"),
        ({"tp": 8, "dp": 16}, "tp 8 × cp 1 × pp 1 × dp 16 = 128 GPUs, and the fabric has 64"),
        ({"model": "lama3-405b"}, "llama3-405b"),
        ({"model": "nowhere/config.json"}, "config.json"),
        ({"microbatches": 1 << 20}, "the limit is"),
    ],
)
def test_a_job_that_cannot_be_is_refused_with_the_arithmetic(job, words):
    with pytest.raises(BadInput, match=words):
        loaded(entry(**job))


def test_the_pace_is_put_down_to_the_part_that_is_slow():
    def pace(fault):
        drill = loaded(entry(tp=8, dp=8, overlap="none"), timeline=[{"at": "0s", **fault}])
        return run_drill(drill, engine="flow").series.traffic[0].job.pace.part

    assert pace({"fault": "slow", "target": "h13", "value": "2x"}) == "h13"
    assert pace({"fault": "rate", "target": "h21:p1", "value": "10gbit"}) == "the link h21:p1"
