"""A double of PJM, and of Fujitsu MPI's launcher under it. It keeps to Python 3.6, for the lab's nodes.

`pjm_double.py install ROOT NODE...` makes ROOT/bin, and each node then runs `ROOT/bin/pjmd NODE`. All share
ROOT. Replies, states, codes and file names follow Fugaku's user guide. The signal at the time limit, pjsig,
node-mem and the job's variables follow Fujitsu's End-user's Guide (J2UL-2534). The wording of other errors is
a guess, and so is that signals reach the script's whole process group.

A test ends a job as PJM would by writing a PJM CODE to ROOT/spool/ID.end, holds the queue with
ROOT/spool/closed, and changes the site in ROOT/site.json.
"""

import argparse
import contextlib
import json
import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

ROOT = Path(sys.argv[0]).absolute().parents[1]
SPOOL = ROOT / "spool"
SITE = {
    "groups": ["hp000000"],
    "elapse_limits": {"small": 72 * 3600, "int": 3600},
    "data_area": "/",
    "not_on_nodes": "/nowhere",
    "localtmp": "",
    "wrapper": [],  # runs each job's shell
}
OPEN_MPI = "/usr/lib64/openmpi/bin" if os.path.isdir("/usr/lib64/openmpi") else "/usr/bin"
LIVE = ("QUE", "RUN", "ERR")


def site():
    return json.loads((ROOT / "site.json").read_text())


def publish(path, text):
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_text(text)
    draft.rename(path)


def save(job, **changes):
    job.update(changes)
    publish(SPOOL / f"{job['id']}.json", json.dumps(job))


def jobs():
    return [json.loads(file.read_text()) for file in sorted(SPOOL.glob("*.json"))]


def refuse(code, text):
    sys.exit(f"[ERR.] PJM {code:04} {Path(sys.argv[0]).name} {text}")


class Parser(argparse.ArgumentParser):
    def error(self, message):
        refuse(1, f"Unknown option: {message}.")


def pairs(items, known):
    found = dict(pair.partition("=")[::2] for item in items for pair in item.split(","))
    for name in set(found) - set(known):
        refuse(1, f"Unknown option {name}.")
    return found


def pjsub(words):
    parser = Parser(allow_abbrev=False, add_help=False)
    for names in (["-L", "--rsc-list"], ["--mpi"], ["-x"]):
        parser.add_argument(*names, action="append", default=[])
    for names in (["-g", "--gname"], ["-N", "--name"], ["--comment"]):
        parser.add_argument(*names)
    for name in ("-j", "-s", "-S", "-X", "--restart", "--norestart", "--no-check-directory"):
        parser.add_argument(name, action="store_true")
    parser.add_argument("script")
    options, limits = parser.parse_args(words), site()["elapse_limits"]
    wanted = pairs(options.rsc_list, ("node", "elapse", "node-mem", "rscgrp", "rscunit"))
    mpi = pairs(options.mpi, ("proc", "shape", "max-proc-per-node"))
    name, group = options.name or Path(options.script).name, wanted.get("rscgrp", "small")
    (shape, *modes), elapse, nodes = wanted.get("node", "1").split(":"), wanted.get("elapse", "60"), 1
    if not set(modes) <= {"torus", "mesh", "noncont", "strict", "strict-io"}:
        refuse(2, f"Invalid option argument: node={wanted['node']}.")
    for side in shape.split("x"):
        nodes *= int(side)
    if options.gname not in site()["groups"]:
        refuse(71, "Group not authorized to submit a job: group(59999)")
    if not (options.no_check_directory or os.getcwd().startswith(site()["data_area"])):
        sys.exit(
            f"The current directory is not a data area. (directory: {os.getcwd()})\n"
            "Specify --no-check-directory option if you want to submit jobs outside the data area."
        )
    if not re.fullmatch(r"[A-Za-z][\w.-]{0,62}", name, re.ASCII):
        refuse(2, f"Invalid option argument: {name}.")
    if not re.fullmatch(r"\d+(:[0-5]\d){0,2}", elapse):
        refuse(2, f"Invalid option argument: elapse={elapse}.")
    if not re.fullmatch(r"\d+[KMGT]i", wanted.get("node-mem", "1Gi")):
        refuse(2, f"Invalid option argument: node-mem={wanted['node-mem']}.")
    if group not in limits:
        refuse(58, f"rscgrp={group} does not exist.")
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(elapse.split(":"))))
    for what, value, most in (("node", nodes, len(site()["nodes"])), ("elapse", seconds, limits[group])):
        if value > most:
            refuse(57, f"{what}={value} is greater than the upper limit ({most}).")
    if not os.path.isfile(options.script):
        refuse(20, f"Cannot open the file ({options.script}) : 2.")
    job = {"id": str(9714 + len(jobs())), "name": name, "folder": os.getcwd(), "words": words, "reason": "-"}
    job.update(nodes=nodes, seconds=seconds, ranks=int(mpi.get("proc", nodes)), stats=options.s or options.S)
    passed = {**(os.environ if options.X else {}), **dict(item.split("=", 1) for item in options.x)}
    save(job, state="QUE", script=Path(options.script).read_text(), environment=passed)
    print(f"[INFO] PJM 0000 pjsub Job {job['id']} submitted.")


def pjstat(words):
    parser = Parser(allow_abbrev=False, add_help=False)
    parser.add_argument("-H", "--history", action="store_true")
    parser.add_argument("-v", action="store_true")
    parser.add_argument("ids", nargs="*")
    options, user = parser.parse_args(words), pwd.getpwuid(os.getuid()).pw_name
    shown = [job for job in jobs() if (job["state"] in LIVE) != options.history]
    heading = "JOB_ID     JOB_NAME   MD ST  USER     START_DATE      ELAPSE_LIM NODE_REQUIRE VNODE CORE V_MEM"
    print(heading + " REASON" * options.v)
    for job in (job for job in shown if job["id"] in (options.ids or [job["id"]])):
        limit = time.strftime("00%H:%M:%S", time.gmtime(job["seconds"]))
        row = f"{job['id']:10} {job['name']:10.10} NM {job['state']} {user:8} 11/17 09:01:41  {limit} "
        print(f"{row}{job['nodes']:<12} -     -    -    " + f" {job['reason']}" * options.v)


def pjdel(words):
    for number in words:
        if number not in [job["id"] for job in jobs() if job["state"] in LIVE]:
            refuse(112, f"Job does not exist: {number}.")
        publish(SPOOL / f"{number}.end", "1")
        print(f"[INFO] PJM 0100 pjdel Accepted job {number}.")


def pjsig(words):
    parser = Parser(allow_abbrev=False, add_help=False)
    parser.add_argument("-s", required=True)
    parser.add_argument("id")
    options = parser.parse_args(words)
    if options.id not in [job["id"] for job in jobs() if job["state"] == "RUN"]:
        refuse(112, f"Job does not exist: {options.id}.")
    publish(SPOOL / f"{options.id}.signal", options.s)
    print(f"[INFO] PJM 0700 pjsig Accepted job {options.id}.")


def start(command, environment, **options):
    account = pwd.getpwuid(os.getuid())
    login = {"HOME": account.pw_dir, "USER": account.pw_name, "PATH": f"/usr/bin:/bin:{ROOT}/bin"}
    options.update(env={**login, **environment}, stdin=subprocess.DEVNULL, start_new_session=True)
    return subprocess.Popen(command, **options)


def run_job(job):
    stem, end = Path(job["folder"], f"{job['name']}.{job['id']}"), SPOOL / f"{job['id']}.end"
    script = SPOOL / f"{job['id']}.sh"
    script.write_text(job["script"])
    variables = {
        "JOBID": job["id"],
        "O_WORKDIR": job["folder"],
        "JOBDIR": job["folder"],
        "NODE": job["nodes"],
        "ELAPSE_LIMIT": job["seconds"],
    }
    variables.update(
        ENVIRONMENT="BATCH", MPI_PROC=job["ranks"], PROC_BY_NODE=-(-job["ranks"] // job["nodes"])
    )
    variables.update({"LOCALTMP": site()["localtmp"]} if site()["localtmp"] else {})
    environment = {**job["environment"], **{f"PJM_{name}": str(value) for name, value in variables.items()}}
    with open(f"{stem}.out", "w") as out, open(f"{stem}.err", "w") as err:
        unlimited = ["/bin/sh", "-c", 'ulimit -s "$(ulimit -Hs)"; exec "$@"', "sh"]  # the stack
        command = [*site()["wrapper"], *unlimited, "/bin/sh", str(script)]
        shell = start(command, environment, cwd=job["folder"], stdout=out, stderr=err)
    deadline = time.time() + job["seconds"]
    while shell.poll() is None and not end.exists() and time.time() < deadline:
        for asked in SPOOL.glob(f"{job['id']}.signal"):
            os.killpg(shell.pid, getattr(signal, asked.read_text()))
            asked.unlink()
        time.sleep(0.05)
    code = int(end.read_text()) if end.exists() else 11 if shell.poll() is None else 0
    for number in [signal.SIGXCPU] * (code == 11) + [signal.SIGKILL]:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(shell.pid, number)
            shell.wait(10)
    if job["stats"]:
        with contextlib.suppress(FileNotFoundError):
            lines = [f"JOB ID : {job['id']}", f"EXIT CODE : {shell.wait()}", f"PJM CODE : {code}"]
            publish(Path(f"{stem}.stats"), "Job Statistical Information\n\n " + "\n ".join(lines) + "\n")
    save(job, state="EXT", code=code)


def pjmd(words):
    """One node. The first also runs the job scripts."""
    while True:
        for task in SPOOL.glob(f"*.task-{words[0]}"):
            start(["/bin/sh", "-c", task.read_text()], {}, cwd="/")
            task.unlink()
        for job in jobs() if words[0] == site()["nodes"][0] else []:
            if job["state"] in ("QUE", "ERR") and (SPOOL / f"{job['id']}.end").exists():
                save(job, state="CCL")
            elif job["state"] != "QUE" or (SPOOL / "closed").exists():
                continue
            elif job["folder"].startswith(site()["not_on_nodes"]) or not os.path.isdir(job["folder"]):
                save(job, state="ERR", reason="NO CURRENT DIR")
            else:
                save(job, state="RUN")
                threading.Thread(target=run_job, args=(job,), daemon=True).start()
        time.sleep(0.1)


def plexec(words):
    """Starts Open MPI's daemon on another node, where SSH would."""
    publish(SPOOL / f"{uuid.uuid4().hex}.task-{words[0]}", " ".join(words[1:]))


def mpifcc(words):
    shown = subprocess.check_output([f"{OPEN_MPI}/mpicc", *words], universal_newlines=True)
    print("fcc -Knolargepage", shown.partition(" ")[2].strip())


def mpiexec(words):
    """Places ranks as the job asked, gives them its environment, and keeps their output from it."""
    if words == ["--version"]:
        return print("FUJITSU MPI Library 4.0.1")
    if "PJM_JOBID" not in os.environ:
        sys.exit("[ERR.] PLE plexec must be run in a job.")
    ranks = most = int(os.environ["PJM_MPI_PROC"])
    if words[0] in ("-n", "-np"):
        ranks, words = int(words[1]), words[2:]
    if words[0].startswith("-") or ranks > most:
        sys.exit(f"[ERR.] PLE plexec cannot start {ranks} of {most} processes with {words[0]}.")
    folder = Path(f"output.{os.environ['PJM_JOBID']}/0/1").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    nodes = site()["nodes"][: int(os.environ["PJM_NODE"])]
    slots = ",".join(f"{node}:{os.environ['PJM_PROC_BY_NODE']}" for node in nodes)
    command = [f"{OPEN_MPI}/mpirun", "-np", str(ranks), "--host", slots, "--bind-to", "none"]
    command += ["--mca", "plm_rsh_agent", str(ROOT / "bin/plexec"), "--mca", "plm_rsh_no_tree_spawn", "1"]
    command += [word for name in os.environ for word in ("-x", name)]
    away = f'exec "$@" >{shlex.quote(str(folder))}/stdout.1.$PMIX_RANK 2>&1'
    return os.execv(command[0], [*command, "/bin/sh", "-c", away, "rank", *words])


def llio_transfer(words):
    """Refuses a file that this job wrote. ROOT/spool/llio lists what it did, with each file's time."""
    changed = os.stat(words[-1]).st_mtime_ns
    started = (SPOOL / f"{os.environ['PJM_JOBID']}.sh").stat().st_mtime_ns
    deed = "purged" if words[0] == "--purge" else "refused" if changed >= started else "transferred"
    with (SPOOL / "llio").open("a") as log:
        print(deed, changed, file=log)
    sys.exit(deed == "refused")


PROGRAMS = {each.__name__: each for each in (pjsub, pjstat, pjdel, pjsig, pjmd, plexec, mpifcc, mpiexec)}
PROGRAMS.update(mpirun=mpiexec, llio_transfer=llio_transfer)


def install(root, nodes, python=sys.executable):
    for name in ("bin", "spool"):
        (root / name).mkdir(parents=True)
    code = Path(__file__).read_text()
    for name in PROGRAMS:
        (root / "bin" / name).write_text(f"#!{python} -I\n{code}")
        (root / "bin" / name).chmod(0o755)
    (root / "site.json").write_text(json.dumps({**SITE, "nodes": nodes}))


if __name__ == "__main__":
    if sys.argv[1:2] == ["install"]:
        install(Path(sys.argv[2]), sys.argv[3:])
    else:
        PROGRAMS[Path(sys.argv[0]).name](sys.argv[1:])
