"""Cut, mirror, fold back and reconstruct: geometry only. Only `transforms` needs torch."""
