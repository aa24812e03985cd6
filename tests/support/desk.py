"""A home for talking at the desk, and short ways to ask and answer there."""

import json


def gate(world, text="Pay $900?", **more):
    question = {"text": text, "options": ["yes", "no"], "gate": "money", "about": "a-1"} | more
    world.say("bee", "/ask " + json.dumps(question))
    world.say("bee", f"[a-1] blocked: {text}")
    world.qm.fleet()
