"""Reproduce the paper's comparisons at a size that runs on a laptop, beside our default recipe.

    python examples/study.py --fiction BOOKS --dialogue CHATS --topic "love, courtship and marriage" \
        --contexts examples/contexts/romance.txt examples/contexts/romance-multi.jsonl \
        --ja-fiction BOOKS --ja-dialogue CHATS --out runs/study

It prints Markdown tables and writes results.json. Finished arms are kept in --out, so it can be stopped and rerun.
"""

import argparse
import json
from pathlib import Path

import plato_fiction
from plato_fiction.evaluation import METRICS, build_probes, collect_replies, read_contexts, score_replies
from plato_fiction.evaluation.results import as_json, summarize
from plato_fiction.support.files import read_rows, staged, write_rows
from plato_fiction.synthesis.prompts import one_line_prompt

HERE = Path(__file__).parent
SHOWN = ["trigger_rate", "response_length", "coherence", "knowledge", "voice"]
SHOWN += ["false_trigger_rate", "narration_rate", "copy_rate"]


class Study:
    def __init__(self, options):
        self.options = options
        self.probes = build_probes([context for path in options.contexts for context in read_contexts(path)])
        self.results = {}

    def model(self, name, recipe=None, **settings):
        out = self.options.out / "models" / name
        if not (out / "config.json").exists():
            plato_fiction.train(recipe, out=out, resume=True, **settings)
        return out

    def replies(self, name, model_for, seeds, *, probes=None, system=None):
        """Two replies to each probe from each seed's model, pooled."""
        pooled = []
        for seed in seeds:
            path = self.options.out / "replies" / f"{name}-{seed}.jsonl"
            if not path.exists():
                rows = collect_replies(model_for(seed), probes or self.probes, samples=2, seed=seed, system=system)
                with staged(path) as scratch:
                    write_rows(scratch, rows)
            pooled += [row | {"sample": 2 * seed + row["sample"]} for row in read_rows(path)]
        return pooled

    def tuned(self, name, recipe=None, *, seeds=None, **settings):
        options = self.options
        shared = {"base": options.base, "lora": True, "topic": options.topic}
        shared |= {"max_steps": steps} if (steps := settings.pop("steps", options.steps)) else {}

        def model_for(seed):
            return self.model(f"{name}-{seed}", recipe, seed=seed, **shared | settings)

        return self.replies(name, model_for, seeds or range(options.seeds))

    def taught(self, name, **settings):
        """As long as `train` makes it, whatever --steps is."""
        options = self.options
        return self.tuned(name, fiction=options.fiction, teacher=options.teacher, steps=None, **settings)

    def report(self, title, scores, baseline):
        self.results[title] = summarize(scores, baseline)
        print(f"\n### {title}\n")
        print_table({name: own.estimates() for name, own in scores.items()})

    def table_1(self):
        """Does fiction help, against dialogue alone and against leaving the model alone?"""
        options, seeds = self.options, range(self.options.seeds)
        books, chats = {"fiction": options.fiction}, {"dialogue": options.dialogue}
        prompt = one_line_prompt(options.topic, "en")
        arms = {
            "untuned": self.replies("untuned", lambda _: options.base, seeds),
            "untuned, topic prompt": self.replies("prompted", lambda _: options.base, seeds, system=prompt),
            "default": self.taught("default"),
            "default, with narration": self.taught("ablation", narration_weight=0.3),
            "no teacher": self.tuned("books", teacher="none", **books, **chats),
            "dialogue only": self.tuned("dialogue", **chats),
            "paper: mixed": self.tuned("paper", "paper", **books, **chats),
            "paper: narration only": self.tuned("narration", "paper", **books),
        }
        scores = score_replies(arms, topic=options.topic, fiction=[options.fiction])
        self.report("Table 1", scores, "untuned")
        pairs = [("default", "untuned, topic prompt"), ("default, with narration", "default")]
        pairs += [("no teacher", "untuned"), ("paper: mixed", "dialogue only")]
        differences = {f"{one} − {other}": scores[one].minus(scores[other]) for one, other in pairs}
        self.results["Differences"] = {name: as_json(each) for name, each in differences.items()}
        print("\n### Differences\n")
        print_table(differences, signed=True)

    def table_3(self):
        """PLATO-2, pre-trained on dialogue, against PLATO-K, pre-trained on dialogue and prose."""
        options, arms = self.options, {}
        probes = build_probes(read_contexts(HERE / "contexts/ja/love.txt"))
        for preset, prose in (("plato-2-tiny", None), ("plato-k-tiny", options.ja_fiction)):
            new = options.out / "models" / f"{preset}-new"
            if not (new / "config.json").exists():
                plato_fiction.init(new, preset=preset, corpus=[options.ja_fiction, options.ja_dialogue])
            sources = {"fiction": prose, "dialogue": options.ja_dialogue, "max_length": 128}
            out = self.model(
                preset, HERE / "recipes/1-pretrain.yaml", base=new, max_steps=options.tiny_steps, **sources
            )
            arms[preset] = self.replies(preset, lambda _, out=out: out, range(4), probes=probes)
            print(f"{preset}, held-out loss: {json.loads((out / 'run.json').read_bytes())['losses']}")
        self.report("Table 3", score_replies(arms, topic="恋愛", fiction=[options.ja_fiction]), "plato-2-tiny")

    def table_4(self):
        """Two sizes under the default recipe, by an automatic judge."""
        options = self.options
        arms = {
            "smaller": self.taught("default", seeds=[0]),
            "larger": self.taught("larger", base=options.larger_base, seeds=[0]),
        }
        scores = score_replies(arms, topic=options.topic, fiction=[options.fiction])
        self.report("Table 4", scores, "smaller")
        outcomes = scores["larger"].versus(scores["smaller"])
        print("\nLarger against smaller:", ", ".join(f"{name} {share.value:.1%}" for name, share in outcomes.items()))


def print_table(rows, *, signed=False):
    print("| |", " | ".join(METRICS[name].label for name in SHOWN), "|")
    print("|---" * (len(SHOWN) + 1) + "|")
    for label, estimates in rows.items():
        cells = [cell(METRICS[name], estimates[name], signed) if name in estimates else "" for name in SHOWN]
        print(f"| {label} |", " | ".join(cells), "|")


def cell(metric, estimate, signed):
    margin = metric.show((estimate.high - estimate.low) / 2, unit=False)
    return f"{metric.show(estimate.value, signed=signed)} ±{margin}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fiction", default=HERE / "stories/en")
    parser.add_argument("--dialogue", default=HERE / "chats/en.jsonl")
    parser.add_argument("--topic", default="the sea, ships and sailing")
    parser.add_argument("--contexts", nargs="+", default=[HERE / "contexts/sea.txt", HERE / "contexts/sea-multi.jsonl"])
    parser.add_argument("--ja-fiction", default=HERE / "stories/ja")
    parser.add_argument("--ja-dialogue", default=HERE / "chats/ja.jsonl")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--larger-base", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--teacher", help="a model, or a file that `synthesize` wrote")
    parser.add_argument("--steps", type=int, default=30, help="for each arm that has no teacher")
    parser.add_argument("--tiny-steps", type=int, default=300, help="for pre-training each tiny preset")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--tables", type=int, nargs="+", choices=[1, 3, 4], default=[1, 3, 4])
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    options = parser.parse_args()

    study = Study(options)
    for table in options.tables:
        getattr(study, f"table_{table}")()
    (options.out / "results.json").write_text(json.dumps(study.results, indent=2, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
