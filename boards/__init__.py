"""Board descriptions, their top levels, and bitstream builds."""
