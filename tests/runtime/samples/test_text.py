"""The text samples' data: reading, refusing, deriving, and dealing it to ranks. No TensorFlow."""

from __future__ import annotations

import dataclasses
import itertools
import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError
from fxstack._node.release.install import SAMPLE_CODE
from fxstack._runtime.samples import launcher, order
from fxstack._runtime.samples.text import ding, files, mrpc, pretraining, translation, wordpiece
from fxstack._stacks import dataset_catalog
from tests.support import artifact_of, write

Capture = pytest.CaptureFixture
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "un", "unb", "##ound", "##able", "Cat", ".", "東"]
PIECES += [f"w{number}" for number in range(400)]
TOKENIZER = wordpiece.Tokenizer(PIECES)
DING = "".join(
    f"Wort {{n}} | Das ist A{n}. | Das ist B{n}. | Das ist C{n}. :: "
    f"word | It is a{n}.; That is a{n}. | It is b{n}. | It is c{n}.\n"
    for n in range(200)
)
SETS = {"ding-de-en": DING, "bert-vocab": "\n".join(PIECES), "bert-weights": "weights"}
HEADER = "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
ROWS = '1\t11\t12\t"Yes, he said.\tHe said yes.\n0\t13\t14\tIt rains.\tIt is "dry".\n'


@pytest.fixture
def deployed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A release with small files in the data sets' places, where importing TensorFlow fails."""
    release = own_release.Release(tmp_path / "prefix/aarch64/releases/a", {"arch": "aarch64"})
    declared = dataset_catalog.declared()
    for name, text in SETS.items():
        file = write(release.prefix.data / name / declared[name].files[0].file, text)
        declared[name] = dataclasses.replace(declared[name], files=[artifact_of(file.name, text.encode())])
    for package in ("official", "opennmt"):
        (release.path / SAMPLE_CODE / package).mkdir(parents=True)
    monkeypatch.setattr(own_release, "running", lambda: release)
    monkeypatch.setattr(dataset_catalog, "declared", lambda: declared)
    for module in ("tensorflow", "numpy"):
        monkeypatch.setitem(sys.modules, module, None)
    for variable in ("FXSTACK_WORLD_SIZE", *launcher._RANK):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "1")
    return release.prefix.data


def dry_run(line: str) -> int:
    return cli.main(["sample", *line.split(), "--dry-run", "--json"])


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b"\xef\xbb\xbfa\r\n\r\nb\r\n", ["a", "", "b"]),
        ("a\u2028b\x85c\x0cd\ne".encode(), ["a\u2028b\x85c\x0cd", "e"]),
        (b"", []),
    ],
)
def test_only_lf_and_crlf_end_a_line(tmp_path: Path, content: bytes, lines: list[str]) -> None:
    assert files.read_lines(write(tmp_path / "text", content)) == lines


@pytest.mark.parametrize("line", ["Tür".encode("latin-1"), "door".encode("utf-16-le")])
def test_another_encoding_is_refused_with_its_line(tmp_path: Path, line: bytes) -> None:
    with pytest.raises(BadInputError, match="text, line 3: this is not UTF-8"):
        files.read_lines(write(tmp_path / "text", b"a\nb\n" + line))


def test_ding_gives_whole_sentences_once_and_without_notes() -> None:
    lines = [
        "# Das ist der Kopf. :: This is the head.",
        "Tür {f} | Mach die Tür zu! [ugs.] :: door | Shut the door! [coll.]; Close the (front) door!",
        "zu | Mach die Tür zu! :: shut | Shut the door!",
        "Er sah es etw. an. | Ich bin ganz Ohr. :: He looked at sth. | I am all / only ears.",
        "Die Seiten sind ungleich. | kurz :: The sides are unequal.",
    ]
    assert ding.parse(lines) == [[("Mach die Tür zu!", ["Shut the door!", "Close the door!"])]]


@pytest.mark.parametrize("ranks", [1, 3])
def test_ranks_get_disjoint_shares_and_a_resume_gets_the_next(ranks: int) -> None:
    def shares(rank: int, step: int) -> list[list[int]]:
        dealt = order.deal(lambda epoch: order.shuffled(range(25), epoch), 4, rank, ranks, step)
        return list(itertools.islice(dealt, 20 - step))

    steps = 24 // (4 * ranks)
    for first in (0, steps):
        epoch = [item for rank in range(ranks) for share in shares(rank, 0)[first:][:steps] for item in share]
        assert len(set(epoch)) == len(epoch) == 24
    assert shares(0, 0)[:steps] != shares(0, 0)[steps : 2 * steps]
    for step in (1, steps, steps + 1, 19):
        assert shares(ranks - 1, step) == shares(ranks - 1, 0)[step:]


def test_what_is_derived_from_ding_reads_back_from_upstreams_layouts(deployed: Path, tmp_path: Path) -> None:
    for reader, path in ((translation, "ende"), (pretraining, "text/sample_text.txt"), (mrpc, "mrpc")):
        derived = reader.read(None, deployed)
        reader.write(derived, tmp_path / path)
        assert (derived.origin, all(derived)) == ("ding-de-en", True)
        assert reader.read(str(tmp_path / path), deployed) == derived._replace(origin="folder")
    assert len(pretraining.read(str(tmp_path / "text"), deployed).documents) == 200


def test_translation_is_from_english_and_holds_pairs_out(deployed: Path) -> None:
    _, train, validation = translation.read(None, deployed)
    assert (["It", "is", "a7", "."], ["Das", "ist", "A7", "."]) in train + validation
    assert not [pair for pair in train if pair in validation]


def test_sides_of_unequal_length_are_refused(tmp_path: Path) -> None:
    write(tmp_path / "src-train.txt", "a\nb\n")
    write(tmp_path / "tgt-train.txt", "a\nb\nc\n")
    with pytest.raises(BadInputError, match=r"tgt-train.txt, line 3: src-train.txt has no such line"):
        translation.read(str(tmp_path), tmp_path)


def test_empty_and_long_pairs_are_left_out_and_validation_needs_both_sides(tmp_path: Path) -> None:
    write(tmp_path / "src-train.txt", f"\ufeffa b\r\n\r\n{'w ' * 101}\r\nc\r\n")
    write(tmp_path / "tgt-train.txt", "A\nB\nC\nD")
    assert translation.read(str(tmp_path), tmp_path) == ("folder", [(["a", "b"], ["A"]), (["c"], ["D"])], [])
    write(tmp_path / "src-val.txt", "a\n")
    with pytest.raises(BadInputError, match=r"Cannot read .*tgt-val.txt"):
        translation.read(str(tmp_path), tmp_path)


def test_a_vocabulary_has_the_special_words_once_and_then_the_frequent_ones() -> None:
    sentences = [["rare", "b", "<s>", "<s>", "<s>", "a"], ["a", "b", "a"]]
    assert translation.vocabulary(sentences, 5) == ["<blank>", "<s>", "</s>", "a", "b"]


def test_batches_have_one_length_and_the_full_ones_come_first() -> None:
    pairs = [([str(n)] * length, ["x"]) for length in (2, 5, 30) for n in range(11)]
    batches = translation.batches(pairs, 20, 0, 0)
    assert sorted(pair for batch in batches for pair in batch) == sorted(pairs)
    shapes = [(len(batch), *{len(source) for source, _ in batch}) for batch in batches]
    assert Counter(shapes[:-2]) == {(10, 2): 1, (4, 5): 2, (1, 30): 11}
    assert sorted(shapes[-2:]) == [(1, 2), (3, 5)]
    assert batches != translation.batches(pairs, 20, 0, 1)


def test_words_are_split_into_the_longest_cased_pieces() -> None:
    found = [PIECES[piece] for piece in TOKENIZER.encode("unbound\u00a0un\u200bable.Cat東cat unx")]
    assert found == ["unb", "##ound", "un", "##able", ".", "Cat", "東", "[UNK]", "[UNK]"]


@pytest.mark.parametrize(
    ("given", "kept"), [((2, 1), (2, 1)), ((9, 2), (5, 2)), ((1, 9), (1, 6)), ((9, 9), (4, 3))]
)
def test_the_longer_of_two_sentences_is_cut(given: tuple[int, int], kept: tuple[int, int]) -> None:
    (first, second), padding = kept, [0] * (7 - sum(kept))
    assert TOKENIZER.pair([8] * given[0], [9] * given[1], 10) == {
        "input_word_ids": [2, *[8] * first, 3, *[9] * second, 3, *padding],
        "input_mask": [1] * (first + second + 3) + padding,
        "input_type_ids": [0] * (first + 2) + [1] * (second + 1) + padding,
    }


def numbered_text() -> pretraining.Examples:
    """Four documents of ten sentences of ten words, with the words numbered throughout."""
    sentences = [" ".join(f"w{start + n}" for n in range(10)) for start in range(0, 400, 10)]
    documents = [sentences[start : start + 10] for start in range(0, 40, 10)]
    return pretraining.Examples(pretraining.Text("folder", documents), TOKENIZER, 128)


def test_examples_are_masked_and_paired_as_berts() -> None:
    fates: Counter[str] = Counter()
    batch = next(numbered_text().batches(400, 0, 0, 1, 0))
    for example in batch:
        ids = list(example["input_word_ids"])
        assert example["masked_lm_weights"] == [1] * 15 + [0] * 5  # 15% of 103
        for place, answer in zip(example["masked_lm_positions"][:15], example["masked_lm_ids"]):
            assert PIECES[answer].startswith("w")
            fates["mask" if ids[place] == 4 else "same" if ids[place] == answer else "other"] += 1
            ids[place] = answer
        before, after = (int(PIECES[ids[ids.index(3) + offset]][1:]) for offset in (-1, 1))
        assert before // 100 != after // 100 if example["next_sentence_labels"] else after == before + 1
    shares = {fate: count / 6000 for fate, count in fates.items()}
    assert shares == pytest.approx({"mask": 0.8, "same": 0.1, "other": 0.1}, abs=0.02)
    assert 160 < sum(example["next_sentence_labels"] for example in batch) < 240


def test_a_short_text_gives_each_rank_and_step_other_examples() -> None:
    def taken(rank: int, step: int) -> list[str]:
        batches = itertools.islice(numbered_text().batches(6, 0, rank, 2, step), 3 - step)
        return [json.dumps(example) for batch in batches for example in batch]

    assert len({*taken(0, 0), *taken(1, 0)}) == 36
    assert taken(1, 2) == taken(1, 0)[12:]


@pytest.mark.parametrize("text", ["", "One.\nTwo.\n", "One.\n\nTwo.\n"])
def test_a_text_without_next_and_other_sentences_is_refused(tmp_path: Path, text: str) -> None:
    with pytest.raises(BadInputError, match=r"text\.txt needs two documents"):
        pretraining.read(str(write(tmp_path / "text.txt", text)), tmp_path)


def test_mrpc_is_read_as_glue_has_it_and_as_it_is_downloaded(tmp_path: Path) -> None:
    yes, no = (1, "11", "12", '"Yes, he said.', "He said yes."), (0, "13", "14", "It rains.", 'It is "dry".')
    write(tmp_path / "msr_paraphrase_train.txt", ("\ufeff" + HEADER + ROWS).replace("\n", "\r\n"))
    write(tmp_path / "mrpc_dev_ids.tsv", "13\t14\r\n")
    assert mrpc.read(str(tmp_path), tmp_path) == ("folder", [yes], [no])
    write(tmp_path / "mrpc_dev_ids.tsv", "<html>")
    with pytest.raises(BadInputError, match="names none"):
        mrpc.read(str(tmp_path), tmp_path)
    write(tmp_path / "train.tsv", HEADER + ROWS + "\n")
    write(tmp_path / "dev.tsv", ROWS)
    assert mrpc.read(str(tmp_path), tmp_path) == ("folder", [yes, no], [yes, no])


@pytest.mark.parametrize("row", ["2\t1\t2\ta\tb", "1\t1\t2\ta", "1\t1\t2\ta\t", "1,1,2,a,b", HEADER])
def test_a_bad_row_of_mrpc_is_refused_with_its_line(tmp_path: Path, row: str) -> None:
    write(tmp_path / "train.tsv", HEADER + ROWS + row)
    with pytest.raises(BadInputError, match=r"train.tsv, line 4: expected 0 or 1"):
        mrpc.read(str(tmp_path), tmp_path)


def test_derived_labels_follow_the_rule_and_no_sentence_is_in_two_pairs(deployed: Path) -> None:
    _, train, dev = mrpc.read(None, deployed)
    for pair in train + dev:
        first, second = pair.first.split()[-1], pair.second.split()[-1]
        assert (first[1:], first == second) == (second[1:], bool(pair.label))
    assert len({text for pair in train + dev for text in pair[3:]}) == 800
    assert [sum(pair.label for pair in part) * 2 for part in (train, dev)] == [len(train), len(dev)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("opennmt", {"batch": 6144, "steps": 30, "rate": 2.0, "ramp_steps": 8000, "vocabulary": 50000}),
        ("bert-pretrain", {"batch": 48, "steps": 100, "length": 128, "seed": 12345, "weights": "published"}),
        ("bert-finetune", {"batch": 48, "rate": 2e-5, "length": 128, "weights": "published"}),
        ("bert-finetune --size small", {"weights": "random"}),
    ],
)
def test_the_defaults_are_the_vendors(deployed: Path, capsys: Capture, line: str, expected: dict) -> None:
    assert dry_run(line) == 0
    assert json.loads(capsys.readouterr().out)["parameters"].items() >= expected.items()


def test_without_the_published_weights_the_result_says_random(deployed: Path, capsys: Capture) -> None:
    (deployed / "bert-weights").rename(deployed / "gone")
    assert dry_run("bert-pretrain") == 0
    assert json.loads(capsys.readouterr().out)["parameters"]["weights"] == "random"


@pytest.mark.parametrize(
    ("line", "removed", "said"),
    [
        ("opennmt", "ding-de-en", "ding-de-en in fxstack_datasets, or give --data"),
        ("bert-pretrain", "bert-vocab", "bert-vocab in fxstack_datasets."),
        ("bert-finetune --weights published", "bert-weights", "bert-weights in fxstack_datasets"),
        ("bert-finetune --weights published --size small", "", "do not fit --size small"),
        ("bert-finetune --examples 95", "", "2 x 48 pairs, but there are 95"),
        ("bert-pretrain --length 513", "", "from 8 to 512"),
        ("opennmt", "", "make 1 batches, too few for 2 ranks"),
        ("opennmt --data /nowhere", "", "/nowhere/src-train.txt"),
    ],
)
def test_bad_input_is_refused_before_tensorflow(
    deployed: Path, monkeypatch: pytest.MonkeyPatch, capsys: Capture, line: str, removed: str, said: str
) -> None:
    monkeypatch.setenv("FXSTACK_WORLD_SIZE", "2")
    if removed:
        (deployed / removed).rename(deployed / "gone")
    assert dry_run(line) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("dataset", SETS)
def test_a_damaged_data_set_is_refused(deployed: Path, capsys: Capture, dataset: str) -> None:
    (file,) = (deployed / dataset).iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert dry_run("bert-finetune") == 2
    assert f"{file} has the wrong checksum" in capsys.readouterr().err
