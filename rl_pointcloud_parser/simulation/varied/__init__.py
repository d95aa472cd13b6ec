"""The worlds and the sensor faults that only training sees."""
