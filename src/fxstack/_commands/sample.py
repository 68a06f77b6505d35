"""`fxstack sample`."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path

from fxstack._commands.arguments import Commands, add_json, fraction, positive
from fxstack._core.errors import BadInputError, FxstackError, suggest
from fxstack._core.files import Json
from fxstack._runtime.samples import NAMES, parameters
from fxstack._runtime.samples.catalog import CHECKS, PREPARATIONS, SAMPLES
from fxstack._runtime.samples.sample import Sample


def add_to(commands: Commands) -> None:
    summaries = {**CHECKS, **{name: sample.summary for name, sample in SAMPLES.items()}, **PREPARATIONS}
    sample = commands.add_parser(
        "sample",
        help="run a sample; for many ranks, under `fxstack run`",
        usage="%(prog)s NAME [OPTION ...]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="samples:\n" + "\n".join(f"  {name:19}{summary}" for name, summary in summaries.items()),
    )
    sample.add_argument("name", metavar="NAME", help="one of the samples below")
    rest = sample.add_argument(
        "rest", nargs=argparse.REMAINDER, metavar="OPTION", help="see `fxstack sample NAME --help`"
    )
    rest.required = False
    for flag in ("--steps", "--data", "--min-accuracy"):  # these may also stand before the name
        sample.add_argument(flag, help=argparse.SUPPRESS)
    add_json(sample)
    sample.set_defaults(handler=_sample)


def check_options(words: list[str]) -> None:
    """What can be told of `fxstack sample WORD...` away from the nodes and their files."""
    if words and not words[0].startswith("-"):
        _require_known(words[0])
        if words[0] in SAMPLES:
            sample = SAMPLES[words[0]]
            parameters.resolve(sample.parameters, vars(_parse(_parser_of(sample), words[1:])), None)


def _require_known(name: str) -> None:
    if name not in NAMES:
        raise BadInputError(f"{name} is not a sample. {suggest(name, NAMES)} There are {', '.join(NAMES)}.")


def _sample(early: argparse.Namespace) -> int:
    _require_known(early.name)
    given = {"--steps": early.steps, "--data": early.data, "--min-accuracy": early.min_accuracy}
    words = [f"{flag}={text}" for flag, text in given.items() if text is not None]
    words += ["--json"] * early.json + early.rest
    if early.name in PREPARATIONS:
        return _prepare_coco(early.name, words)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")
    return _check(early.name, words) if early.name in CHECKS else _train(SAMPLES[early.name], words)


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    add_json(parser)
    options, unknown = parser.parse_known_args(words)
    if unknown:
        word, flags = unknown[0].partition("=")[0], ["--" + name.replace("_", "-") for name in vars(options)]
        raise BadInputError(f"`{parser.prog}` has no option {word}. {suggest(word, flags)}")
    return options


def _require_accuracy(accuracy: float, least: float) -> None:
    if accuracy < least:
        raise FxstackError(f"The test accuracy is {accuracy}, below {least}.")


def _check(name: str, words: list[str]) -> int:
    from fxstack._core import own_release
    from fxstack._runtime.samples import idx

    parser = argparse.ArgumentParser(prog=f"fxstack sample {name}", description=CHECKS[name])
    parser.add_argument("--steps", type=positive, default=800, metavar="N", help="default: 800")
    parser.add_argument("--data", type=Path, metavar="DIR", help="default: the deployed data set")
    parser.add_argument("--min-accuracy", type=fraction, default=0.0, metavar="X", help="fail below it")
    parser.add_argument("--dry-run", action="store_true", help="check the input and stop")
    options = _parse(parser, words)
    release = own_release.required()
    arrays = {} if name == "allreduce" else idx.read_all(options.data or release.prefix.data / name, name)
    if options.dry_run:
        return 0
    from fxstack._runtime.launch import transport
    from fxstack._runtime.samples import allreduce, fashion_mnist, ranks

    result = {"sample": name, "release": release.path.name, **ranks.start()}
    if name == "allreduce":
        result.update(allreduce.run())
    else:
        result.update(fashion_mnist.run(arrays, options.steps, ranks.is_first() and not options.json))
    if not ranks.is_first():
        return 0
    if not options.json:
        result["transport"] = ". ".join(filter(None, transport.verdict(result["transport"])))
    print(
        json.dumps(result) if options.json else "\n".join(f"{key}: {value}" for key, value in result.items())
    )
    _require_accuracy(result.get("test_accuracy", 1), options.min_accuracy)
    return 0


def _prepare_coco(name: str, words: list[str]) -> int:
    from fxstack._runtime.samples.vision.prepare import prepare

    parser = argparse.ArgumentParser(prog=f"fxstack sample {name}", description=PREPARATIONS[name])
    parser.add_argument("--data", required=True, metavar="DIR", help="has annotations/ and train2017/")
    parser.add_argument("--output", required=True, metavar="DIR", help="write here, and resume from here")
    parser.add_argument("--year", type=positive, default=2017, metavar="N", help="default: 2017")
    parser.add_argument("--processes", type=positive, metavar="N", help="default: one for each core")
    options = _parse(parser, words)
    data, output = (
        Path(parameters.FOLDER.read(vars(options)[key], f"--{key}")) for key in ("data", "output")
    )
    result = prepare(data, output, options.year, options.processes or len(os.sched_getaffinity(0)))
    lines = [f"{key}: {value}" for key, value in result.items()]
    print(json.dumps({"format": 1, **result}) if options.json else "\n".join(lines))
    return 0


def _parser_of(sample: Sample) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"fxstack sample {sample.name}", description=sample.summary, allow_abbrev=False
    )
    for parameter in sample.parameters:
        default = "" if parameter.default is None else f"; default: {parameter.default}"
        small = "" if parameter.small is None else f", or {parameter.small} if small"
        parser.add_argument(
            parameter.flag, metavar=parameter.kind.metavar, help=parameter.help + default + small
        )
    parser.add_argument("--config", type=Path, metavar="FILE", help="these parameters as YAML; flags win")
    parser.add_argument("--dry-run", action="store_true", help="check all input, print it and stop")
    return parser


def _train(sample: Sample, words: list[str]) -> int:
    from fxstack._core import own_release
    from fxstack._runtime.samples import job, progress

    options = _parse(_parser_of(sample), words)
    values = parameters.resolve(sample.parameters, vars(options), options.config)
    release = own_release.required()
    prepared = job.prepare(sample, values, release.prefix.data, options.dry_run)
    result: Json = {"sample": sample.name, "release": release.path.name, "ranks": prepared.ranks}
    result["parameters"] = values
    if not options.dry_run:
        result.update(job.train(prepared))
    if prepared.rank:
        return 0
    print(json.dumps({"format": 1, **result}) if options.json else progress.report(result), flush=True)
    if not options.dry_run:
        if prepared.output:
            prepared.output.write_result(result)
        for figures in result["runs"].values():
            _require_accuracy(figures.get("test_accuracy", 1), values.get("min_accuracy", 0))
    return 0
