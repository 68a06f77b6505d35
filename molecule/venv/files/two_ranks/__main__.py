"""Horovod's additions, tested in one job of a release: fxstack run --ranks-per-node 2 -- python THIS_FOLDER

Runs the quick cases, or all with --full, on tf.keras or with --keras3 on `import keras`.
Further arguments are patterns of the cases' names.
Rank 0 prints a line for each, and last the outcomes as JSON.
"""

import json
import re
import sys
import time
import traceback

import broadcasts
import callbacks
import drift
import keras_3
import matrix
import once
import saving
import support
import wrapping

support.hvd.init()
words = [word for word in sys.argv[1:] if not word.startswith("--")]
outcomes = {}
for module in (matrix, once, wrapping, broadcasts, callbacks, drift, saving, *[keras_3] * support.IS_KERAS3):
    for name, case in support.cases_of(module, full="--full" in sys.argv):
        if words and not any(re.search(word, name) for word in words):
            continue
        started, failure = time.monotonic(), ""
        try:
            with support.fresh_keras():
                case()
        except Exception:
            failure = traceback.format_exc()
            print(failure, file=sys.stderr, flush=True)  # now, since the other ranks may wait for ever
        outcomes[name] = max(support.gathered(failure))
        if support.hvd.rank() == 0:
            print("FAIL" if outcomes[name] else "ok", name, f"{time.monotonic() - started:.1f}s", flush=True)
if support.hvd.rank() == 0:
    print(json.dumps({"outcomes": outcomes}))
sys.exit(any(outcomes.values()) or not outcomes)
