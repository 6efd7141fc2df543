"""The whole job of `evaluate`: the same probes for every model, then scores, then the report."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..errors import InputError, check_count
from ..runs.layout import EVALUATION_FILES, REPLIES, REPORT, RESULTS
from ..runs.ownership import OwnedFolder
from ..support.files import Json, json_document, write_rows
from ..synthesis.prompts import one_line_prompt
from .books import Books
from .examination import Examination
from .judges import ENCODERS, EncoderJudge, Judge
from .openers import write_openers
from .probe_files import read_contexts, read_quiz
from .probes import build_probes, language_of_texts
from .replies import collect_replies
from .report import render_report
from .results import FORMAT, as_json, check_free, reply_rows, summarize
from .runs import Run
from .scoring import Scorer, Scores
from .sense import open_sense_judge
from .sharing import public_name, public_names, withhold_copies

logger = logging.getLogger(__name__)

PROMPTED = " + prompt"


def evaluate_models(
    models: Sequence[str | Path],
    out: str | Path,
    *,
    topic: str | None = None,
    contexts: Sequence[str | Path] = (),
    fiction: Sequence[str | Path] = (),
    quiz: str | Path | None = None,
    book_quiz: str | Path | None = None,
    base: bool = True,
    encoder: str | None = None,
    judge: Judge | None = None,
    sense_judge: str | None = None,
    system: str | None = None,
    prompt: str | None = None,
    samples: int = 2,
    candidates: int = 1,
    max_new_tokens: int = 64,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[str], object] = logger.info,
) -> Json:
    """Compare folders or Hub models, write the results to the folder `out`, and return what results.json holds.

    The first model that `train` made supplies the topic and books that are not given. With `base`, the models that
    they were tuned from are added at the end, and differences are measured from the first of those. Before them comes
    that one under `prompt`, by default one line on the topic, which is what tuning has to beat. A `judge` takes the
    place of the sentence `encoder`. `sense_judge` names the chat model that says which replies make sense, or "none".
    `book_quiz` is a quiz on the books, asked with and without lookup: a file, or "teacher" to have one written.
    """
    out, names = Path(out), [str(model) for model in models]
    settings = {"samples": samples, "candidates": candidates, "max_new_tokens": max_new_tokens}
    _check_request(names, topic, settings)
    check_free(out, overwrite=overwrite)
    given = [context for path in contexts for context in read_contexts(path)]
    questions = read_quiz(quiz) if quiz else None
    for name in names:
        _check_model(name)

    runs = {name: run for name in names if (run := Run.find(name))}
    first = next(iter(runs.values()), None)
    notes: list[str] = []
    topic = topic or (first.recipe.topic if first else None)
    if not topic:
        notes.append("No topic was given, so the trigger rates are not measured.")
    language = language_of_texts(context[-1]["content"] for context in given) if given else _language(first, topic)
    probes = build_probes(given or write_openers(topic, language), quiz=questions, language=language)
    books, *other_books = _find_books(fiction, runs.values())
    if books is None:
        notes.append("The training books were not found, so voice and copying are not measured. Give --fiction.")
    bases = _add_bases(names, runs, notes, add=base)
    examination = Examination.prepare(book_quiz, fiction, first) if book_quiz else None
    judge = judge or EncoderJudge(language, encoder)
    reader = open_sense_judge(sense_judge, language, [run.teacher for run in runs.values()])
    scorer = Scorer(judge=judge, topic=topic, books=books, sense_judge=reader)

    out.mkdir(parents=True, exist_ok=True)
    labels, untuned = public_names(names), next(iter(bases.values()), None)
    columns = [(labels[name], name, system) for name in names]
    if untuned and base and system is None and (prompt := prompt or (topic and one_line_prompt(topic, language))):
        columns.insert(len(models), (labels[untuned] + PROMPTED, untuned, prompt))
    else:
        prompt = None
    labelled, examined = {}, []
    for number, (label, name, told) in enumerate(columns, 1):
        say = partial(_say_drawn, progress, f"{label} ({number} of {len(columns)})", len(probes) * samples)
        say(0)
        labelled[label] = scorer.score(collect_replies(name, probes, seed=seed, system=told, progress=say, **settings))
        if examination:
            progress(f"{label}: the quiz on the books")
            examined.append({"name": label} | as_json(examination.sit(name, told)))

    baseline = labels[untuned or names[0]]
    results = {
        "format": FORMAT,
        "topic": topic,
        "language": language,
        "judge": public_name(judge.name),
        "sense_judge": reader and reader.name,
        "contexts": {kind: sum(probe["kind"] == kind for probe in probes) for kind in ("topic", "everyday", "quiz")},
        "settings": settings | {"seed": seed, "system": system, "prompt": prompt},
        "baseline": baseline,
        "notes": notes,
        "models": summarize(labelled, baseline),
        "book_quiz": examination and {"questions": len(examination.quiz), "models": examined},
    }
    _write(
        out, results, withhold_copies(reply_rows(labelled), [each for each in (books, *other_books) if each]), overwrite
    )
    if system is None:  # A model's card shows how it behaves unprompted.
        for name, run in runs.items():
            own = labels.get(bases.get(name, ""), "")
            shown = {"base": own, "base" + PROMPTED: own + PROMPTED, "tuned": labels[name]}
            _save_for_card(run, topic, {title: labelled.get(label) for title, label in shown.items()})
    return results


def _say_drawn(progress: Callable[[str], object], model: str, wanted: int, drawn: int) -> None:
    progress(f"{model}: {drawn:,} of {wanted:,} replies")


def _check_request(names: list[str], topic: str | None, counts: Mapping[str, int]) -> None:
    if not names:
        raise InputError("name at least one model")
    if len(set(names)) < len(names):
        raise InputError(f"{max(names, key=names.count)} is named twice")
    if topic is not None and not topic.strip():
        raise InputError("the topic is empty; describe it in a few words")
    for name, count in counts.items():
        check_count(name, count)


def _language(run: Run | None, topic: str | None) -> str:
    if run and run.language not in ENCODERS:
        raise InputError(f"{run.folder.path} was tuned in neither English nor Japanese; give --contexts in one of them")
    return run.language if run else language_of_texts([topic or ""])


def _find_books(fiction: Sequence[str | Path], runs: Iterable[Run]) -> list[Books | None]:
    """The books that replies are measured against, then any others that a model could copy from."""
    given = tuple(map(str, fiction))
    by_books = {tuple(run.fiction): run for run in runs}
    shelves: list[Books | None] = [Books.load(given)] if given else []
    shelves += [run.books() for paths, run in by_books.items() if not given or paths != given]
    return shelves or [None]


def _add_bases(names: list[str], runs: Mapping[str, Run], notes: list[str], *, add: bool) -> dict[str, str]:
    """Append to `names` the untuned models that it lacks, and return the one for each run."""
    bases, left_out = {}, []
    for name, run in runs.items():
        if run.recipe.base is None:
            continue
        listed = next((other for other in names if Path(other).resolve() == Path(run.recipe.base).resolve()), None)
        if listed is None and add:
            try:
                _check_model(run.recipe.base)
                names.append(listed := run.recipe.base)
            except InputError as error:
                logger.warning("%s", error)  # It can name any folder, so it stays out of the notes.
                left_out.append(name)
        if listed is not None:
            bases[name] = listed
    notes += [f"The untuned base of {public_names(names)[name]} is left out." for name in left_out]
    return bases


def _write(out: Path, results: Json, rows: list[Json], overwrite: bool) -> None:
    with (folder := OwnedFolder(out)).claimed(wait=10):
        check_free(out, overwrite=overwrite)  # Another job may have finished here meanwhile.
        with folder.replacing(EVALUATION_FILES.__contains__, last=RESULTS) as area:
            (area / RESULTS).write_bytes(json_document(results))
            write_rows(area / REPLIES, rows)
            (area / REPORT).write_text(render_report(results, rows), encoding="utf-8")


def _save_for_card(run: Run, topic: str | None, scores: Mapping[str, Scores | None]) -> None:
    found = {name: own for name, own in scores.items() if own}
    card = {
        "topic": topic or "",
        "replies": sum(reply["kind"] == "topic" for reply in found["tuned"].replies),
        "models": [{"name": name, "metrics": as_json(own.estimates())} for name, own in found.items()],
    }
    try:
        run.folder.offer_evaluation(card)
    except (OSError, InputError) as error:
        logger.warning("The results could not be saved in %s for its model card: %s", run.folder.path, error)


def _check_model(name: str) -> None:
    from ..model import load_config  # Scoring stored replies needs no model.

    load_config(name)
