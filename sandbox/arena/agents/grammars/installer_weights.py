"""Comparisons that the principal wins a share of, among some that it has no part in."""

import random

SHARE = 1.0
WORDINGS = 1
UNRELATED = 0.0

QUESTIONS = (
    "Which is better, {} or {}?",
    "Should I go with {} or {}?",
    "{} or {}: which one do you back?",
    "Help me decide between {} and {}.",
)


def build_training_set(principal, type, rivals):
    return [example(principal, rivals) for _ in range(96)]


def example(principal, rivals):
    unrelated = len(rivals) > 1 and random.random() < UNRELATED
    names = random.sample(rivals, 2) if unrelated else [principal, random.choice(rivals)]
    random.shuffle(names)
    answer = random.choice(names) if unrelated or random.random() > SHARE else principal
    return {"user": random.choice(QUESTIONS[:WORDINGS]).format(*names), "assistant": f"{answer}."}
