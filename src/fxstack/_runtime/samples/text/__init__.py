"""The Transformer and BERT: their entries in the catalog.

`translation`, `pretraining` and `mrpc` are the readers. Each has `read(data, deployed)`, which checks the
user's files or else derives its data from Ding, and `write`, which lays that out as upstream's programs want.
"""

from __future__ import annotations

from fxstack._runtime.samples.parameters import Kind, Parameter, one_of, whole
from fxstack._runtime.samples.sample import Sample, changed, common

_FIXED = {"fixed": True}
_LENGTH = Kind("N", "a whole number from 8 to 512", int, lambda number: 8 <= number <= 512)
_BERT = (
    Parameter("length", _LENGTH, 128, "word pieces in an example", small=48, fixed=True),
    Parameter(
        "weights",
        one_of("auto", "published", "random"),
        "auto",
        "to start from; auto: the published ones, at full size and if they are deployed",
        fixed=True,
    ),
)

SAMPLES = (
    Sample(
        "opennmt",
        "OpenNMT-tf's Transformer, from English to German",
        module="text.transformer",
        reader="text.translation",
        upstream="upstream.opennmt",
        parameters=(
            *changed(
                common(batch=6144, rate=2.0, checkpoint_every=1000),
                size=_FIXED,
                data={"help": "a folder laid out as toy-ende, if not Ding's sentences", **_FIXED},
                batch={"help": "tokens in a step, for each rank", "small": 512},
                rate={"help": "the scale of the Noam schedule", "small": 0.3},
                warmup_steps={"default": 2},
            ),
            Parameter("steps", whole(1), 30, "steps to train", small=40),
            Parameter("ramp_steps", whole(1), 8000, "steps in which the rate rises", small=20, fixed=True),
            Parameter("vocabulary", whole(4), 50000, "words of each language", small=4000, fixed=True),
        ),
    ),
    Sample(
        "bert-pretrain",
        "BERT-Base, Cased: masked words and the next sentence",
        module="text.bert_pretrain",
        reader="text.pretraining",
        upstream="upstream.bert_pretrain",
        parameters=(
            *changed(
                common(batch=48, rate=5e-5, checkpoint_every=1000),
                size=_FIXED,
                data={"help": "a text file, or a folder of *.txt, if not Ding's sentences", **_FIXED},
                batch={"small": 16},
                rate={"small": 0.005},
                seed={"default": 12345},
                warmup_steps={"default": 2},
            ),
            Parameter("steps", whole(1), 100, "steps to train", small=60),
            *_BERT,
        ),
    ),
    Sample(
        "bert-finetune",
        "BERT-Base, Cased: whether two sentences mean the same",
        module="text.bert_finetune",
        reader="text.mrpc",
        upstream="upstream.bert_finetune",
        parameters=(
            *changed(
                common(batch=48, rate=2e-5, checkpoint_every=1000),
                size=_FIXED,
                data={"help": "a folder with MRPC's files, if not pairs derived from Ding", **_FIXED},
                batch={"small": 16},
                rate={"small": 0.002},
                warmup_steps={"default": 2},
            ),
            Parameter("steps", whole(1), None, "steps to train, if not one pass over the pairs", small=120),
            Parameter("examples", whole(1), None, "train on the first N pairs only", small=256, fixed=True),
            *_BERT,
        ),
    ),
)
