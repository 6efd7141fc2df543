# Two machines of eight GPUs, sharded, with the output folder on a shared disk. On each machine, add
# --machine_rank 0 (or 1) and --main_process_ip with the address of machine 0.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: "no"  # `train` chooses bfloat16 or float16 to suit the GPUs.
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT
  fsdp_cpu_ram_efficient_loading: false
