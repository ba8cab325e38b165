"""The one small fit that every test here repeats, and the credentials that must never show."""

from tests.support import survey

KEY_ID, SECRET, TOKEN = "AKIADUMMYKEYID", "dummy/secret+hush", "dummy-token-hush"

RESPONSES = ["Zn", "Cu"]
TABLE = survey(rows=30, predict=4, responses=RESPONSES, gaps=0.15)
OPTIONS = {"learners": ["ridge"], "max_iter": 1, "folds": 3}
FLAGS = ["--responses", "Zn,Cu", "--learners", "ridge", "--max-iter", "1", "--folds", "3"]


def leaks(text):
    return [secret for secret in (KEY_ID, "hush") if secret in str(text)]
