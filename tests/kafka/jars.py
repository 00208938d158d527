"""Jars from Maven Central, kept in the user's cache folder, and Java commands that use them."""

import hashlib
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

KAFKA_POM = Path(__file__).with_name("pom.xml")
# For short-lived programs: the optimising compiler and parallel collector cost more than they give back.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


class Unavailable(Exception):
    """This machine can't run the jars. The message says why."""


@cache
def fetch(pom=KAFKA_POM):
    """The folder that holds the dependencies of `pom`."""
    _check_java()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fraudscore"
    home.mkdir(parents=True, exist_ok=True)
    folder = home / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _download(pom, folder)
    return folder


def java(main, *arguments, options=QUICK_START, pom=KAFKA_POM):
    """The command line that runs a main class."""
    return ["java", *options, "-cp", str(fetch(pom) / "*"), main, *map(str, arguments)]


def _check_java():
    if not shutil.which("java"):
        raise Unavailable("Java is not installed")
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < 25:
        raise Unavailable("the Kafka tests need Java 25 or later")


def _check_maven():
    if not shutil.which("mvn"):
        raise Unavailable("Maven is not installed")
    banner = subprocess.run(["mvn", "-B", "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"Apache Maven (\d+)\.(\d+)", banner)
    if not version or (int(version[1]), int(version[2])) < (3, 10):
        raise Unavailable("the Kafka tests need Maven 3.10 or later")


def _download(pom, folder):
    _check_maven()
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    shutil.copy(pom, partial / "pom.xml")
    command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=."]
    done = subprocess.run(command, cwd=partial, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"Maven could not fetch the jars: {done.stdout[:500]}")
    partial.rename(folder)
