# One machine, a copy of the model on each GPU. Override the count with --num_processes.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: "no"  # `train` chooses bfloat16 or float16 to suit the GPUs.
num_machines: 1
num_processes: 8
