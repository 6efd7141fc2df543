# The paper's second stage: fine-tune the pre-trained preset on fiction plus dialogue.
#
#   plato-fiction train examples/recipes/2-finetune.yaml --base pretrained --fiction books --dialogue chats --out tuned
#
# The optimiser is Knover's.
styles: [narration]
min_words: 12
max_turns: 8
fiction_share: 0.5
training:
  learning_rate: 1.0e-5
  lr_scheduler_type: inverse_sqrt
  warmup_steps: 0.05
  weight_decay: 0.01
  max_grad_norm: 0.1
  num_train_epochs: 1
