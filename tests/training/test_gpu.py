import pytest
import tiny
import torch
from peft import LoraConfig
from transformers import TrainingArguments

from plato_fiction import PlatoKTrainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("kind", "context", "lora", "compile"),
    [
        ("gpt2", "causal", False, False),
        ("llama", "bidirectional", True, False),
        ("llama", "causal", True, True),
        ("gpt_neox", "bidirectional", False, True),
    ],
)
def test_the_fast_path_gives_the_plain_paths_loss_and_gradients(tmp_path, kind, context, lora, compile):
    """CUDA graphs, compiled blocks and bfloat16, over accumulated batches, against float32 and one sample at a time."""
    sizes = {"hidden_size": 256, "initializer_range": 0.03} | ({"head_dim": 64} if kind == "llama" else {})
    model, tokenizer = tiny.model(kind, context=context, **sizes)
    trainer = PlatoKTrainer(
        model,
        TrainingArguments(tmp_path, bf16=True, max_steps=2, per_device_train_batch_size=3, save_strategy="no"),
        train_dataset=tiny.sessions(60),
        processing_class=tokenizer,
        peft_config=LoraConfig(init_lora_weights=False) if lora else None,
        max_length=256,
        compile=compile,
    )
    trainer.train()
    model, rows = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False), trainer.train_dataset

    def gradient():
        flat = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
        model.zero_grad()
        return flat

    batches = [trainer.data_collator([rows[row] for row in range(start, start + 3)]) for start in (0, 3)]
    fast_loss, fast = sum(trainer.training_step(model, batch, 1000) for batch in batches), gradient()
    plain_loss = 0
    with torch.compiler.set_stance("force_eager"):
        for sample in (sample for row in range(6) for sample in rows[row].samples):
            ids, labels = torch.tensor([[sample.input_ids], [sample.labels]], device="cuda")
            loss = model(ids, labels=labels, num_items_in_batch=1000).loss
            loss.backward()
            plain_loss += loss.item()
    plain = gradient()
    error = ((fast - plain).norm() / plain.norm()).item()
    print(f"loss {fast_loss:.5f} against {plain_loss:.5f}, relative gradient error {error:.4f}")
    assert fast_loss.item() == pytest.approx(plain_loss, rel=2e-3)
    assert error < 0.02
