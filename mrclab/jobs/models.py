"""The shape of a transformer, its parameters and its arithmetic."""

from dataclasses import dataclass

from mrclab.errors import BadInput


@dataclass(frozen=True, kw_only=True)
class Model:
    """What is left out is as in GPT-3."""

    name: str = ""
    layers: int
    hidden: int
    heads: int
    vocabulary: int
    kv_heads: int = 0  # 0: as many as heads
    head_size: int = 0  # of a query or a key. 0: hidden / heads
    ffn: int = 0  # 0: four times hidden
    gated: bool = False  # a feed-forward block has three matrices, and not two
    tied: bool = True  # the output uses the embedding's weights
    positions: int = 0  # that have a learnt embedding
    experts: int = 0
    active_experts: int = 0  # for each token
    expert_ffn: int = 0  # 0: as ffn
    shared_ffn: int = 0  # of the experts that every token takes
    dense_layers: int = 0  # the first ones, which have no experts
    expert_reach: float = 1.0  # the share of the experts' servers to which the router may send one token
    extra_layers: int = 0  # that predict further tokens in training, and are not counted in the model's size
    # Latent attention makes queries, keys and values from narrow projections.
    query_rank: int = 0
    kv_rank: int = 0
    rotary_size: int = 0  # the part of a key that all heads share
    value_size: int = 0  # 0: as head_size

    def check(self) -> None:
        if not self.head_size and self.hidden % self.heads:
            raise BadInput(f"a width of {self.hidden:,} does not divide among {self.heads} heads")
        if self.heads % self.key_heads:
            raise BadInput(f"{self.heads} heads do not divide among {self.key_heads} key-value heads")
        if not bool(self.experts) <= self.active_experts <= self.experts:
            raise BadInput(f"a token cannot take {self.active_experts} of {self.experts} experts; set active_experts")

    @property
    def trained_layers(self) -> int:
        return self.layers + self.extra_layers

    @property
    def key_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def query_width(self) -> int:
        return self.heads * self.head_size or self.hidden

    @property
    def value_width(self) -> int:
        """Of what attention puts out."""
        return self.heads * self.value_size or self.query_width

    @property
    def kv_width(self) -> int:
        """What a token's keys and values are made from."""
        if self.kv_rank:
            return self.kv_rank + self.rotary_size
        return (self.query_width + self.value_width) * self.key_heads // self.heads

    @property
    def embedding(self) -> int:
        """Its parameters, and those of the output."""
        return self.vocabulary * self.hidden

    def has_experts(self, layer: int) -> bool:
        return bool(self.experts) and layer >= self.dense_layers

    def ffn_width(self, layer: int) -> int:
        """That one token passes."""
        usual = self.ffn or 4 * self.hidden
        return self.active_experts * (self.expert_ffn or usual) + self.shared_ffn if self.has_experts(layer) else usual

    def expert_parameters(self, layer: int) -> int:
        width = self.expert_ffn or self.ffn or 4 * self.hidden
        return self.has_experts(layer) * self.experts * self._feed_forward(width)

    def common_parameters(self, layer: int) -> int:
        """All of a layer's but its routed experts."""
        if not self.has_experts(layer):
            return self._attention() + self._feed_forward(self.ffn_width(layer))
        return self._attention() + self._feed_forward(self.shared_ffn) + self.experts * self.hidden

    @property
    def parameters(self) -> int:
        layers = sum(self.common_parameters(n) + self.expert_parameters(n) for n in range(self.layers))
        return layers + self.embedding * (2 - self.tied) + self.positions * self.hidden

    def layer_flops(self, layer: int, sequence: int) -> float:
        """For one token, forward. As is usual, attention counts whole, though half of it is masked."""
        active = self._attention() + self._feed_forward(self.ffn_width(layer))
        return 2.0 * (active + sequence * (self.query_width + self.value_width))

    def token_flops(self, sequence: int) -> float:
        """Forward and backward, with nothing recomputed."""
        return 3 * (sum(self.layer_flops(n, sequence) for n in range(self.trained_layers)) + 2 * self.embedding)

    def _feed_forward(self, width: int) -> int:
        return (2 + self.gated) * self.hidden * width

    def _attention(self) -> int:
        queries = self.query_rank * (self.hidden + self.query_width) or self.hidden * self.query_width
        widening = self.kv_rank * (self.query_width - self.heads * self.rotary_size + self.value_width)
        return queries + widening + self.hidden * (self.kv_width + self.value_width)


_SHIPPED = (
    Model(name="gpt3-175b", layers=96, hidden=12288, heads=96, vocabulary=51200, positions=2048),
    Model(
        name="llama3-405b",
        layers=126,
        hidden=16384,
        heads=128,
        vocabulary=128256,
        kv_heads=8,
        ffn=53248,
        gated=True,
        tied=False,
    ),
    Model(
        name="deepseek-v3",
        layers=61,
        hidden=7168,
        heads=128,
        vocabulary=129280,
        head_size=192,
        ffn=18432,
        gated=True,
        tied=False,
        experts=256,
        active_experts=8,
        expert_ffn=2048,
        shared_ffn=2048,
        dense_layers=3,
        expert_reach=0.5,
        extra_layers=1,
        query_rank=1536,
        kv_rank=512,
        rotary_size=64,
        value_size=128,
    ),
)
MODELS = {model.name: model for model in _SHIPPED}
