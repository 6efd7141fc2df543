# Pre-training of a preset, with Knover's optimiser. Give web text as --fiction: it becomes single-party sessions.
styles: [narration]
keep: 1.0
fiction_share: 0.5
min_reply_words: 0
strength: 1.0
validation_share: 0.01
training:
  learning_rate: 1.0e-3
  lr_scheduler_type: inverse_sqrt
  warmup_steps: 0.05
  weight_decay: 0.01
  max_grad_norm: 0.1
  num_train_epochs: 1
