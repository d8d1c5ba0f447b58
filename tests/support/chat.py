"""Helpers for tests of ullm chat."""

import json

from support.chain import TURN_END, spelling, write_chain


def write_agreeable(folder, **options):
    """A model that answers OK in ChatML, where a reply follows a newline."""
    return write_chain(folder, spelling(b"\nOK", TURN_END), **options)


def piped(ullm, model, text, *flags, **options):
    """The standard output and standard error of a chat that must succeed."""
    data = text.encode() if isinstance(text, str) else text
    done = ullm.run("chat", model, *flags, input=data, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def contents(path):
    return [message["content"] for message in json.loads(path.read_text())]
