"""Template sentences that state, negate or ask about a feeling. The labels follow from the templates.

The dialogue corpora label many explicit statements as neutral, and hold few negations of a feeling.
"""

import random
from collections.abc import Sequence

from moodprint.emotion.labels import EMOTIONS

ADJECTIVES = {
    "happy": "happy|happy|glad|delighted|thrilled|excited|pleased|overjoyed|cheerful|ecstatic|joyful|proud",
    "sad": "sad|sad|unhappy|depressed|heartbroken|miserable|devastated|lonely|disappointed|hopeless|hurt",
    "angry": "angry|angry|furious|mad|annoyed|irritated|outraged|frustrated|livid|fed up|pissed off",
    "fearful": "scared|scared|afraid|frightened|terrified|nervous|anxious|worried|fearful|panicked",
    "disgusted": "disgusted|disgusted|revolted|repulsed|grossed out|sickened|appalled",
    "surprised": "surprised|surprised|shocked|amazed|astonished|stunned|astounded",
}
# Pairs of a statement and its negation.
PHRASES = {
    "happy": (("I love it", "I don't love it"), ("this makes my day", "this does not make my day")),
    "sad": (
        ("it breaks my heart", "it doesn't break my heart"),
        ("I miss her so much", "I don't miss her"),
        ("I feel like crying", "I don't feel like crying"),
        ("it saddens me", "it does not sadden me"),
    ),
    "angry": (
        ("it infuriates me", "it doesn't infuriate me"),
        ("that really annoys me", "that doesn't annoy me"),
        ("I hate you for this", "I don't hate you for this"),
    ),
    "fearful": (
        ("it scares me", "it doesn't scare me"),
        ("that terrifies me", "that does not terrify me"),
        ("I am panicking", "I am not panicking"),
    ),
    "disgusted": (
        ("it disgusts me", "it doesn't disgust me"),
        ("that is disgusting", "that is not disgusting"),
        ("this is so gross", "this isn't gross"),
    ),
    "surprised": (
        ("that surprises me", "that doesn't surprise me"),
        ("what a surprise", "that is no surprise"),
    ),
}
# States that are not among the seven emotions, so that the template alone does not predict an emotion.
NEUTRAL_ADJECTIVES = "busy|ready|sure|late|available|familiar|careful|early|curious|close|certain|tall|calm"
INTENSIFIERS = "||||so|so|very|very|really|extremely|absolutely|just so|quite|incredibly|pretty"
STATEMENTS = (
    "I am {}|I'm {}|I am {}|I'm {}|I feel {}|I'm feeling {}|I have been {} all week|we are {}|we're all {}|"
    "that makes me {}|it makes me {}|this is making me {}|it made me feel {}|you make me {}|I'm still {}|"
    "I am getting {}|I've never been this {}|I can't tell you how {} I am|I don't know why but I'm {}"
)
NEGATIONS = (
    "I am not {}|I'm not {}|I am not {}|I'm not {}|I don't feel {}|I wasn't {}|we are not {}|nobody is {}|"
    "that doesn't make me {}|it does not make me {}|I'm not at all {}|I am no longer {}|I never get {}|"
    "no, I'm not {}|it's not that I'm {}|there is no reason to be {}|don't be {}|tell me if you are {}"
)
QUESTIONS = (
    "are you {}|are you {}|do you feel {}|were you {}|is he {}|was she {}|why are you {}|are they {}|"
    "does that make you {}|would you be {}|what makes you {}|have you ever been {}|do I sound {}|am I {}"
)
SUFFIXES = "|||||| right now| today| about it| about this| about what happened| with you| these days"
CONJUNCTIONS = (". ", ". ", ", and ", ", but ", ", ")


def generate_sentences(count: int, neutral_texts: Sequence[str], seed: int) -> list[tuple[str, int]]:
    """Return `count` pairs of a text and an index into `EMOTIONS`.

    Half of the texts also hold one of `neutral_texts`, since a feeling is often one clause of a turn.
    """
    rng = random.Random(seed)
    clauses = [text.rstrip(" .") for text in neutral_texts if text.endswith(".") and len(text.split()) <= 14]
    sentences = []
    for _ in range(count):
        text, ending, label = _generate_clause(rng)
        position = rng.random()
        if position < 0.3:
            text = f"{rng.choice(clauses)}{rng.choice(CONJUNCTIONS)}{text}"
        elif position < 0.5:
            text, ending = f"{text}{ending} {rng.choice(clauses)}", "."
        sentences.append((text + (ending if rng.random() < 0.9 else ""), EMOTIONS.index(label)))
    return sentences


def _generate_clause(rng: random.Random) -> tuple[str, str, str]:
    """Return a clause, its final punctuation mark and its label."""

    def choose_option(options: str) -> str:
        return rng.choice(options.split("|"))

    def fill_template(templates: str, adjectives: str) -> str:
        adjective = f"{choose_option(INTENSIFIERS)} {choose_option(adjectives)}".strip()
        return choose_option(templates).format(adjective) + choose_option(SUFFIXES)

    emotion, ending = rng.choice(list(ADJECTIVES)), rng.choice("....!")
    match rng.choices(("statement", "negation", "question", "phrase", "state"), (46, 22, 14, 13, 5))[0]:
        case "statement":
            return fill_template(STATEMENTS, ADJECTIVES[emotion]), ending, emotion
        case "negation":
            return fill_template(NEGATIONS, ADJECTIVES[emotion]), ".", "neutral"
        case "question":
            return fill_template(QUESTIONS, ADJECTIVES[emotion]), "?", "neutral"
        case "phrase":
            statement, negation = rng.choice(PHRASES[emotion])
            return (statement, ending, emotion) if rng.random() < 0.65 else (negation, ".", "neutral")
        case _:
            return fill_template(STATEMENTS, NEUTRAL_ADJECTIVES), ".", "neutral"
