# One machine, with weights, gradients and optimiser state sharded across its GPUs: for plato-k-32L and larger.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: "no"  # `train` chooses bfloat16 or float16 to suit the GPUs.
num_machines: 1
num_processes: 8
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT
  fsdp_cpu_ram_efficient_loading: false
