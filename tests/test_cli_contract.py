"""Commands and flags are promises to scripts, so one that goes missing or changes its spelling fails here."""

import os
import subprocess
import sys

import pytest
import typer

from mrclab.cli.app import app

COMMANDS = typer.main.get_command(app).commands
PROMISED = {
    "demo": "--topology --set --dataplane --engine --json",
    "up": "--set --replaceable --dataplane --name --json",
    "down": "--name --json",
    "status": "--ports --name --json",
    "doctor": "--json",
    "exec": "--name",
    "shell": "--name",
    "run": "--hosts --transport --qps --grace --name",
    "train": "--steps --out --slowdown --json",
    "write": "--size --for --file --out --transport --qps --evs --pin --congestion-control --name --json "
    "--path-selection --plugin",
    "paths": "--name --json",
    "collective": "--size --factor --hosts --iterations --warmup --compute --transport --qps --seed --name --json",
    "fault": "--for --one-way --name --json",
    "heal": "--kind --name --json",
    "deny": "--name --json",
    "allow": "--name --json",
    "drill": "--all --list --check --out --on --slowdown --seed --set --dataplane --engine --control --capture --json "
    "--retry --jobs",
    "compare": "--designs --loss --seeds --seed --out --slowdown --set --dataplane --engine --faults --json "
    "--jobs --scheduler",
    "sweep": "--vary --designs --loss --seeds --seed --jobs --scheduler --csv --out --topology --set --engine --json",
    "diff": "--tolerance --json",
    "reproduce": "--full --out --engine --jobs --slowdown --list --scheduler --json",
    "report": "--out --json",
    "schema": "--json",
    "algorithms": "--plugin --json",
    "trace": "--plane --spine --address --timeout --name --json",
    "capture": "-w --write -c --count --for -s --snap --name --json",
    "map": "--watch --deny --for --name --json",
    "validate": "--html --until --peers --name --json",
    "decode": "--verbose -v --count -c --port --trim-dscp --dissector --json",
    "ui": "--host --port --token-file --allow-host --engine --topology --set --name --json",
    "plan": "--gpus --nics-per-gpu --nic --planes --switch --path --plane --spine --address --json",
    "export": "--set --out -o --mark --name --json",
    "mininet": "--set --dataplane --name",
    "vm": "--cpus --memory --timeout --kernel --forward",
    "learn": "--name --json",
    "learn list": "--name --json",
    "learn start": "--name --json",
    "learn show": "--name --json",
    "learn check": "--name --json",
    "learn hint": "--name --json",
    "learn solution": "--name --json",
}


@pytest.mark.parametrize(("name", "flags"), PROMISED.items())
def test_promised_flags_exist(name, flags):
    group, _, below = name.partition(" ")
    command = COMMANDS[group].commands[below] if below else COMMANDS[group]
    assert set(flags.split()) <= {flag for parameter in command.params for flag in parameter.opts}


@pytest.mark.parametrize("name", ["up", "demo", "drill", "compare", "sweep", "reproduce", "ui", "mininet"])
def test_a_command_that_builds_a_lab_takes_plugins(name):
    assert any("--plugin" in parameter.opts for parameter in COMMANDS[name].params)


@pytest.mark.parametrize(("typed", "offered"), [("dri", "drill"), ("learn marks --rec", "--recheck")])
def test_the_shell_completes_commands_and_options(typed, offered):
    words = {
        "_MRCLAB_COMPLETE": "complete_bash",
        "COMP_WORDS": f"mrclab {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert subprocess.check_output([sys.executable, "-m", "mrclab"], env=os.environ | words, text=True).split() == [
        offered
    ]
