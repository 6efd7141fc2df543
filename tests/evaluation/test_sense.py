import pytest
from huggingface_hub import constants

from plato_fiction.evaluation import Scorer, build_probes
from plato_fiction.evaluation.sense import SenseJudge, default_judge
from plato_fiction.synthesis.teachers import LARGE, SMALL, Written


class Reader:
    name = identity = "reader"

    def __init__(self):
        self.read = []

    def write(self, requests, **options):
        self.read += (texts := [request.messages[-1]["content"] for request in requests])
        return [Written("No", False, -0.05 if "turnip" in text else -0.5) for text in texts]


@pytest.mark.parametrize("language", ["en", "ja"])
def test_it_reads_one_reply_to_each_of_a_hundred_contexts_once(language, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path))
    probes = build_probes([f"Is tide {{{number}}} in?" for number in range(200)])[:200]
    replies = [
        {**probe, "sample": sample, "reply": ["turnip", "", "It is.", "It is."][number // 2 % 4], "finished": True}
        for number, probe in enumerate(probes)
        for sample in range(2)
    ]
    scorer = Scorer(judge=None, sense_judge=SenseJudge(reader := Reader(), language))
    assert [scorer.score(replies).estimates()["sense"].value for _ in range(2)] == [0.5, 0.5]
    assert len(reader.read) == 100 and "Is tide {0} in?" in reader.read[0]


def test_the_default_is_not_the_teacher_where_another_speaks_the_language():
    assert [default_judge(*given) for given in [("en", [SMALL]), ("en", [LARGE]), ("ja", [LARGE])]] == [
        LARGE,
        SMALL,
        LARGE,
    ]
