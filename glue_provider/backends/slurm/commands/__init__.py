"""What we ask Slurm (`argv`, `squeue`), and the forms of its text (`scontrol`, `tres`, `gres`)."""
