# The paper's first stage: pre-train a preset on dialogue, plus web text as single-party sessions.
#
#   plato-fiction init --preset plato-k-24L --corpus web --corpus chats --out new
#   plato-fiction train examples/recipes/1-pretrain.yaml --base new --fiction web --dialogue chats --out pretrained
#
# The optimiser is Knover's. It takes 5.0e-4 for plato-k-32L.
styles: [narration]
fiction_share: 0.5
validation_share: 0.01
training:
  learning_rate: 1.0e-3
  lr_scheduler_type: inverse_sqrt
  warmup_steps: 0.05
  weight_decay: 0.01
  max_grad_norm: 0.1
  num_train_epochs: 1
