"""What every workload shares: images, measuring, environments and reports."""
