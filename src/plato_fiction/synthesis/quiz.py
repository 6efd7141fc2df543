"""A quiz on the plot, from passages that no lesson asks about."""

from ..data.files.finding import Paths
from ..errors import InputError
from ..inference import Library
from .lessons import read_prose
from .questions import write_facts
from .shelf import Shelf
from .teachers import open_teacher

QUESTIONS = 40


def write_quiz(books: Paths, library: Library) -> list[tuple[str, list[str]]]:
    """Questions and their accepted answers, by the default teacher."""
    shelf = Shelf(read_prose(books).to_list())
    model = open_teacher(None, None, shelf.language)
    if not (facts := write_facts(model, library, shelf, QUESTIONS, held_out=True, seed=0)):
        raise InputError(f"{model.name} wrote no question that these books bear out. Give --book-quiz a file.")
    return [(fact.question, [fact.answer]) for fact in facts]
