"""What the published BERT answers in our model, and whether our word pieces are the Model Garden's."""

import json

from fxstack._core import own_release
from fxstack._runtime.samples import garden
from fxstack._runtime.samples.text import bert, ding, files, wordpiece

deployed = own_release.required().prefix.data
tokenizer = wordpiece.tokenizer(deployed)
pieces = list(tokenizer.ids)
model = bert.Bert("full", tokenizer.size, masked_words=True)
model.start_from(files.deployed_file(deployed, "bert-weights"))


def ask(first, second, hidden):
    inputs = tokenizer.pair(tokenizer.encode(first), tokenizer.encode(second), 32)
    place = inputs["input_word_ids"].index(tokenizer.ids[hidden])
    inputs["input_word_ids"][place] = tokenizer.ids["[MASK]"]
    logits = model(bert.stacked([{**inputs, "masked_lm_positions": [place]}]))
    return pieces[logits["words"].numpy().argmax()], int(logits["classes"].numpy().argmax())


garden.load()
from official.nlp.tools.tokenization import FullTokenizer  # noqa: E402

theirs = FullTokenizer(str(wordpiece.vocabulary_file(deployed)), do_lower_case=False)
texts = [text for entry in ding.read(deployed) for each in entry for text in (each.german, *each.english)]
texts += ["東京\u00a0is\u200b big\ufffd\t$5^2 \U0001f600 e\u0301", "x" * 150, "x" * 500]
differing = [
    text for text in texts if tokenizer.encode(text) != theirs.convert_tokens_to_ids(theirs.tokenize(text))
]
answers = [
    ask("Paris is the capital of France.", "It lies on the river Seine.", "capital"),
    ask("She opened the door and went in.", "Copper prices fell by two percent in March.", "door"),
]
print(json.dumps({"answers": answers, "compared": len(texts), "differing": differing[:5]}))
