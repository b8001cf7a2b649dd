"""What every layer needs: geometry, limits, varints, compilation, threads and safe output."""
