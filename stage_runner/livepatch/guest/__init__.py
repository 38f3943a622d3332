"""Booting the kernel under QEMU. No module is ever loaded anywhere else."""
