"""The RTL, as Amaranth components."""
