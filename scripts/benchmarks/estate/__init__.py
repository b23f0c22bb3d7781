"""A company's worth of generated repositories, and a git host that serves them."""
