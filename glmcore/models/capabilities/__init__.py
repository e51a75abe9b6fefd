"""What a fit can do beyond giving its estimates. Each needs only the core, and `Model` joins them."""
