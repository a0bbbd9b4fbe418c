"""What the bodies of several types of receiver share. Nothing here does I/O."""
