"""From a call of the loss function to a Program: `recorder`, then `assembly`."""
