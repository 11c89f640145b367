"""Verilator and cocotb runners, and the simulated board."""
